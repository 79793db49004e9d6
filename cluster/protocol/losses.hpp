#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

namespace troupe::cluster {

/// Tells the parts of one rank's program about the ranks that have died. Any thread may use it.
class loss_listeners {
 public:
  /// It must not block, since it runs inside `messenger::progress`.
  using listener = std::function<void(int rank)>;

  /// Calls `listen` for each death so far, and for later ones until the result is destroyed.
  [[nodiscard]] std::shared_ptr<void> add(listener listen) {
    const std::lock_guard lock{state_->mutex};
    for (const int rank : state_->told)
      listen(rank);
    const auto added = state_->listeners.insert(state_->listeners.end(), std::move(listen));
    return {state_.get(), [state = state_, added](void*) {
              listener removed;  // Outlives the lock.
              const std::lock_guard held{state->mutex};
              removed = std::move(*added);
              state->listeners.erase(added);
            }};
  }

  void tell(int rank) {
    const std::lock_guard lock{state_->mutex};
    state_->told.push_back(rank);
    for (const listener& each : state_->listeners)
      each(rank);
  }

 private:
  struct state {
    std::mutex mutex;
    std::list<listener> listeners;
    std::vector<int> told;
  };

  std::shared_ptr<state> state_ = std::make_shared<state>();
};

}  // namespace troupe::cluster
