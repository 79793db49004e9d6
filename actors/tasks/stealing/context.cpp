#include "actors/tasks/process/attempt.hpp"
#include "actors/tasks/stealing/engine.hpp"
#include "actors/tasks/stealing/running.hpp"
#include "cluster/protocol/local_rank.hpp"

namespace troupe {

bool stealing::is_ready(const future_state& state) {
  return state.ready;
}

const stealing::any_value& stealing::wait(future_state& state) {
  // Its GPUs may be the very ones that the awaited task needs.
  if (const task_context* waiting = current_context();
      waiting != nullptr && !waiting->gpus().empty())
    throw error{"a task that holds GPUs cannot wait for a future"};
  if (!state.ready)
    state.owner->wait(state);
  if (state.problem)
    std::rethrow_exception(state.problem);
  return state.result;
}

std::shared_ptr<stealing::future_state> stealing::chain(
    const std::shared_ptr<future_state>& state,
    std::function<any_value(task_context&, const any_value&)> next) {
  return state->owner->chain(*state, {.next = std::move(next)});
}

std::string stealing::gpu_names(task_context& context) {
  return engine::of(context).gpus().names_of(context.gpus());
}

bool stealing::is_given_up(const task_context& context) {
  return context.attempt() > process::most_lost_attempts;
}

int task_context::rank() const {
  return host().rank();
}

runtime& task_context::host() const {
  return engine_.host();
}

const std::atomic<bool>& task_context::cancelled() const {
  return cluster::local_rank::of(host()).interrupted();
}

std::shared_ptr<stealing::future_state> task_context::queue(const stealing::erased_call& call,
                                                            task_options options, bool awaited) {
  return engine_.submit(call, options, true, awaited);
}

}  // namespace troupe
