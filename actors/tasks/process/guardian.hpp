#pragma once

#include <sys/types.h>

#include "actors/tasks/guardian/protocol.hpp"
#include "actors/tasks/process/process.hpp"
#include "base/files/file.hpp"

namespace troupe::process {

/// A small process, in a session of its own, that starts a rank's commands and outlives the rank.
///
/// When its socket to the rank closes, however the rank died, it kills the commands' process
/// groups. As their parent it also inherits every orphan, so it finds those that left their group.
/// Commands get the environment and folder that the rank had when the guardian was made.
class guardian {
 public:
  /// Throws `std::system_error`, or `machine_error` if its program is not installed.
  guardian();
  guardian(const guardian&) = delete;
  guardian& operator=(const guardian&) = delete;

  /// Returns once the commands and their descendants are gone.
  ~guardian();

  /// Asks for a command to start, given the writing ends of three pipes, and perhaps the reading
  /// end of its `input`. Any thread may call this.
  /// Without a `shell`, the usual one runs it if it needs any. Throws `std::system_error`.
  void start(const process_order& order, int output, int errors, int notices, int input = -1) const;

 private:
  base::descriptor socket_;
  pid_t process_ = -1;
};

}  // namespace troupe::process
