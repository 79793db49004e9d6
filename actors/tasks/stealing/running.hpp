#pragma once

// What the built-in tasks need of the scheduler, beyond its public members.

#include <span>
#include <string>

#include <troupe/tasks.hpp>

namespace troupe::stealing {

/// That of the task on this thread, or null.
task_context* current_context();

/// The value of `CUDA_VISIBLE_DEVICES` that selects the task's GPUs.
std::string gpu_names(task_context& context);

/// Throws `input_error` if none of these ranks sees so many GPUs.
void require_gpus(const runtime& host, std::span<const int> ranks, double wanted,
                  const place& where);

/// A task that keeps killing its rank fails with an error. One of this type is instead called once
/// more, finds that `is_given_up`, and returns a result that says so.
void answer_when_given_up(const std::string& type);
bool is_given_up(const task_context& context);

}  // namespace troupe::stealing
