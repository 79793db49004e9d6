#pragma once

#include <troupe/task_kind.hpp>

namespace troupe::process {

/// The task kind `command`, which runs a program for each candidate and reads the score it prints.
task_kind command_task();

}  // namespace troupe::process
