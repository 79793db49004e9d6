#include "actors/tasks/actors/command_variables.hpp"

#include <algorithm>
#include <mutex>

#include <fmt/format.h>

#include "actors/tasks/stealing/running.hpp"

namespace troupe::stealing {

namespace {

std::mutex slots_mutex;
std::vector<bool> slots_taken;

std::size_t take_slot() {
  const std::lock_guard lock{slots_mutex};
  const auto free =
      static_cast<std::size_t>(std::ranges::find(slots_taken, false) - slots_taken.begin());
  slots_taken.resize(std::max(slots_taken.size(), free + 1));
  slots_taken[free] = true;
  return free;
}

}  // namespace

std::vector<std::string> gpu_variables() {
  task_context* const task = current_context();
  if (task == nullptr || task->gpus().empty())
    return {};
  return {"CUDA_VISIBLE_DEVICES=" + gpu_names(*task)};
}

command_variables::command_variables(std::uint64_t number, unsigned earlier)
    : slot_{take_slot()}, all_{gpu_variables()} {
  const task_context* const task = current_context();
  // The ranks take turns at the numbers, so they need not know each other's threads.
  const std::size_t in_job = task != nullptr ? slot_ * task->host().size() + task->rank() : slot_;
  all_.push_back(fmt::format("TROUPE_SLOT={}", in_job + 1));
  all_.push_back(fmt::format("TROUPE_NUMBER={}", number));
  all_.push_back(
      fmt::format("TROUPE_ATTEMPT={}", earlier + (task != nullptr ? task->attempt() : 1)));
}

command_variables::~command_variables() {
  const std::lock_guard lock{slots_mutex};
  slots_taken[slot_] = false;
}

}  // namespace troupe::stealing
