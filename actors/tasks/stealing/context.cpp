#include "actors/tasks/stealing/engine.hpp"
#include "cluster/protocol/local_rank.hpp"

namespace troupe {

bool stealing::is_ready(const future_state& state) {
  return state.ready;
}

const stealing::any_value& stealing::wait(future_state& state) {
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
