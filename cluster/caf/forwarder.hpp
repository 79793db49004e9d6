#pragma once

#include <deque>
#include <mutex>

#include <caf/actor_system.hpp>
#include <caf/make_actor.hpp>
#include <caf/monitorable_actor.hpp>

#include "cluster/caf/actor_access.hpp"
#include "cluster/caf/bridge.hpp"
#include "cluster/caf/reply_guard.hpp"

namespace troupe::cluster {

/// A lasting handle for an actor that is replaced now and then. It passes each message on with its
/// sender, and keeps those that come while it has no living target. Any thread may use it.
class forwarder final : public caf::monitorable_actor {
 public:
  explicit forwarder(caf::actor_config& config) : monitorable_actor{config} {}

  static caf::strong_actor_ptr make(caf::actor_system& system) {
    caf::actor_config config;
    return caf::make_actor<forwarder, caf::strong_actor_ptr>(system.next_actor_id(), system.node(),
                                                             &system, config);
  }

  static forwarder& of(const caf::strong_actor_ptr& handle) {
    return static_cast<forwarder&>(*handle->get());
  }

  void enqueue(caf::mailbox_element_ptr element, caf::execution_unit* context) override {
    std::unique_lock lock{mutex_};
    if (!ended_ && (!target_ || has_exited(target_)))
      return waiting_.push_back(std::move(element));
    const caf::strong_actor_ptr target = target_;
    lock.unlock();
    if (target)
      target->enqueue(std::move(element), context);
    else
      refuse(element->sender, element->mid, caf::sec::request_receiver_down);
  }

  void point_to(caf::strong_actor_ptr target) {
    const std::function<flow_control::receipt()> no_receipt;
    const bridge::without_pausing scope{no_receipt};
    const std::lock_guard lock{mutex_};
    for (caf::mailbox_element_ptr& element : std::exchange(waiting_, {}))
      target->enqueue(std::move(element), nullptr);
    target_ = std::move(target);
  }

  /// Exits, if it has not yet.
  void end(caf::error reason) {
    std::unique_lock lock{mutex_};
    ended_ = true;
    const caf::strong_actor_ptr last = std::move(target_);
    const auto unsent = std::exchange(waiting_, {});
    lock.unlock();
    for (const caf::mailbox_element_ptr& element : unsent)
      refuse(element->sender, element->mid, caf::sec::request_receiver_down);
    cleanup(std::move(reason), nullptr);
  }

 private:
  std::mutex mutex_;
  caf::strong_actor_ptr target_;
  std::deque<caf::mailbox_element_ptr> waiting_;
  bool ended_ = false;
};

}  // namespace troupe::cluster
