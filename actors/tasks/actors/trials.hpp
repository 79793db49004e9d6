#pragma once

#include <optional>

#include <troupe/task_kind.hpp>

// The parameters of the kind `tasks`, which say how it evaluates candidates.

namespace troupe::stealing {

std::vector<parameter> trial_parameters();

/// These three throw `input_error`.
void check_trials(const settings& given);
void check_variables(const settings& given, const std::vector<variable>& variables);

/// The actor's named task or its C++ function, if it has either. `stop` is the job's flag, or null.
std::optional<evaluator> evaluator_of(const settings& given, const std::atomic<bool>* stop);

/// The task kind `command`, which runs a program for each candidate and reads the score it prints.
task_kind command_task();

/// The task kind `worker`, which keeps a program running and asks it about one candidate at a time.
task_kind worker_task();

}  // namespace troupe::stealing
