#pragma once

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>

#include <troupe/runtime.hpp>

#include "cluster/caf/bridge.hpp"
#include "cluster/caf/scheduler.hpp"

namespace troupe::cluster {

/// Whether schedulers or pools, taken together, had nothing to do at some moment during the call.
/// That follows only if the finished work is counted first.
bool have_nothing_to_do(const auto&... workers) {
  const std::uint64_t finished = (workers.finished() + ...);
  return finished == (workers.posted() + ...);
}

/// One rank's CAF actor system, with Troupe's scheduler and the bridge to the other ranks.
class actor_host {
 public:
  actor_host(runtime& owner, scheduler::setup scheduling, messenger& post, flow_control& flow,
             bridge::hooks callbacks);

  /// Throws `error` for a system that belongs to no runtime.
  static actor_host& of(caf::actor_system& system);

  runtime& owner() { return owner_; }
  caf::actor_system& system() { return *system_; }
  scheduler& threads() { return *scheduler_; }
  bridge& remote() { return *bridge_; }

  /// Calls `body` with a blocking actor, whose receives throw once `interrupted` is set. The
  /// messages that it leaves unreceived are reported.
  void call_with_actor(const std::function<void(caf::blocking_actor*)>& body,
                       const std::atomic<bool>& interrupted);

  /// Stops every actor, once the network is closed. Returns what kept that from happening in time;
  /// the host must then not be destroyed, because its destructor would wait for the same.
  std::optional<std::string> stop_actors(const pool& tasks, std::chrono::duration<double> deadline);

 private:
  runtime& owner_;
  caf::actor_system_config config_;
  scheduler* scheduler_ = nullptr;
  std::optional<bridge> bridge_;  // Outlives the system, whose last actors still use proxies.
  std::unique_ptr<caf::actor_system> system_;
};

}  // namespace troupe::cluster
