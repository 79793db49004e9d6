#pragma once

// One attempt at a command: what the user can set, and how it can end.

#include <cstdint>
#include <string>
#include <vector>

#include <troupe/kind.hpp>

namespace troupe::process {

/// Linux passes no longer argument to `sh -c`.
inline constexpr std::size_t longest_command = (std::size_t{128} << 10) - 1;

/// A command or a task is given up once its rank has died this many times in a row while it ran.
inline constexpr int most_lost_attempts = 3;

/// `timeout`, `retries`, `cores`, `gpus` and `shell_path`, which a farm shares with the task
/// `command`.
std::vector<parameter> attempt_parameters();

/// The shell that these settings choose, or nothing for the usual one. Throws `input_error`.
std::string shell_of(const settings& given);

/// The GPUs that these settings ask for, or 0. Throws `input_error`.
double gpus_of(const settings& given);

/// Whether it is 0, a fraction from a thousandth up, or a whole number.
bool is_gpu_amount(double gpus);

/// Throws `input_error` if no shell could be given this text.
void check_text(std::string_view run, const place& where);

/// How one attempt at a command ended. Journals store these numbers.
struct outcome {
  enum class cause : std::uint8_t {
    exited = 0,     ///< `code` is the exit status.
    signalled = 1,  ///< `code` is the signal.
    timed_out = 2,
    not_started = 3,  ///< `code` is an `errno`.
    given_up = 4,     ///< Its rank died `code` times while it ran.
  };

  cause why = cause::exited;
  std::int32_t code = 0;

  [[nodiscard]] bool succeeded() const { return why == cause::exited && code == 0; }

  void serialize(auto& archive) { archive(why, code); }
};

/// A phrase such as "exit status 3".
std::string describe(const outcome& ended);

}  // namespace troupe::process
