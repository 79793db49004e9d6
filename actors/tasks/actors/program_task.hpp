#pragma once

// What the task kinds `command` and `worker` share.

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include <troupe/task_kind.hpp>

#include "actors/tasks/process/process.hpp"

namespace troupe::stealing {

/// `argv` and `shell` with this help, and the parameters of an attempt.
std::vector<parameter> program_parameters(std::string argv_help, std::string shell_help);

/// The key that holds the program of this kind of task. Throws `input_error`.
const char* source_of(const settings& given, std::string_view task);

/// Those of `argv`. Throws `input_error`.
std::vector<std::string> words_of(const settings& given);

/// Many programs take a seed only if it fits a signed 32-bit integer.
inline std::uint64_t short_seed(const candidate& point) {
  return point.seed % (std::uint64_t{1} << 31);
}

/// Before another attempt at a candidate.
inline void forget_steps(const candidate& point) {
  if (point.progress)
    *point.progress = {};
}

/// The result of the first attempt that succeeds, or of the last that `retries` allows.
std::vector<evaluation> with_retries(const settings& given, const candidate& point,
                                     const std::atomic<bool>& cancelled,
                                     const std::function<evaluation(unsigned earlier)>& attempt);

/// The end of a program's output, which tells why it failed.
class output_tail {
 public:
  void add(const process::output_piece& piece);

  /// The cause, the end of standard error and, `with_output`, the end of standard output.
  [[nodiscard]] evaluation failure(std::string cause, bool with_output) const;

 private:
  process::output_piece kept_;
};

}  // namespace troupe::stealing
