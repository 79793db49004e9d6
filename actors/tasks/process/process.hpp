#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "actors/tasks/process/attempt.hpp"

namespace troupe::process {

/// Some of a command's standard output and standard error, in that order.
using output_piece = std::array<std::string, 2>;

/// A rank holds about this much of a running command's output.
inline constexpr std::size_t piece_size = std::size_t{256} << 10;

struct process_order {
  std::string run;
  std::string shell;  ///< Empty for the usual one.
  double timeout = 0;
  std::function<bool()> cancelled;
  std::function<void(output_piece)> overflow;  ///< Takes each full piece. It may block.
  bool eager = false;  ///< Standard output goes to `overflow` as soon as it is read.
  std::vector<std::string> variables{};  ///< Each is NAME=VALUE, and changes the environment.
};

struct process_result {
  outcome ended;
  output_piece rest;  ///< What never went to `overflow`.

  /// What the user should know. The texts do not depend on the command, so each can be shown once.
  std::vector<std::string> warnings{};

  void serialize(auto& archive) { archive(ended, rest[0], rest[1], warnings); }
};

/// Has the next command start a new guardian, which takes the rank's environment as it is then.
/// Call it when a job starts. It does not block.
void renew_guardian();

/// Throws `input_error` if a command did not start for want of the shell that the user chose.
void refuse_missing_shell(const process_order& order, const outcome& ended);

/// Runs a command, and blocks until its process group is gone. A timeout, a cancellation and the
/// end of the first process all send the group TERM, and later KILL. If the machine lacks room for
/// the command, it waits for others to end. Failing to start even then is a result. Throws
/// `machine_error` if the guardian has died, and `input_error` if the chosen shell cannot be run.
process_result run_process(const process_order& order);

}  // namespace troupe::process
