#pragma once

#include <deque>
#include <unordered_map>

#include <caf/actor_control_block.hpp>
#include <caf/error.hpp>
#include <caf/mailbox_element.hpp>

#include "cluster/protocol/flow_control.hpp"

namespace troupe::wire {

class handle_table {
 public:
  virtual cluster::address address_of(caf::actor_control_block& actor) = 0;
  virtual caf::strong_actor_ptr actor_at(cluster::address where) = 0;

 protected:
  ~handle_table() = default;
};

}  // namespace troupe::wire

namespace troupe::cluster {

class scheduler;

/// Every rank's service actor has this id on the wire.
inline constexpr caf::actor_id service_id = ~caf::actor_id{0};

/// CAF's name for a rank.
caf::node_id node_id_of(int rank);

/// Connects one rank's actors to the others'.
///
/// A remote actor appears as a proxy, which sends what it is given to the actor's rank. A new proxy
/// asks that rank to report the actor's exit, and then exits for the same reason; monitors and
/// links need nothing more. An actor whose handle has left its rank is kept until it exits or the
/// runtime stops.
class bridge final : public wire::handle_table {
 public:
  struct hooks {
    std::function<void(const failure&)> fail;
    /// Whether the calling thread can wait for the network without stopping it.
    std::function<bool()> may_wait;
  };

  bridge(caf::actor_system& system, scheduler& threads, messenger& post, flow_control& flow,
         hooks callbacks);

  address address_of(caf::actor_control_block& actor) override;
  caf::strong_actor_ptr actor_at(address where) override;

  /// Lets other ranks reach an actor under an id that they know beforehand.
  void export_as(caf::actor_id id, caf::strong_actor_ptr actor);

  /// Lets go of the exported actors that have exited without any other rank watching them.
  void forget_exited();

  /// The first step of stopping: releases paused senders, and gives up the exported actors.
  std::vector<caf::strong_actor_ptr> release_exports();

  /// The last step of stopping.
  void kill_proxies();

 private:
  class proxy;

  struct exported {
    caf::strong_actor_ptr actor;
    std::vector<int> watchers;
  };

  caf::strong_actor_ptr find_export(caf::actor_id id);
  void send(address to, flow_control::window& window, caf::mailbox_element& element);
  void send_link(frame_type type, address to, caf::abstract_actor& local);
  void send_down(int to, caf::actor_id id, const caf::error& reason);
  void receive(int from, wire::reader& in);
  void watch(int from, caf::actor_id id);
  void announce_exit(caf::actor_id id, const caf::error& reason);
  void kill_proxy(address where, caf::error reason);

  caf::actor_system& system_;
  scheduler& scheduler_;
  messenger& post_;
  flow_control& flow_;
  hooks hooks_;

  std::mutex mutex_;
  std::unordered_map<caf::actor_id, exported> exports_;
  std::map<address, caf::strong_actor_ptr> proxies_;
  std::deque<std::pair<caf::actor_id, caf::error>> recent_exits_;  // For late watchers.
  bool stopping_ = false;
};

}  // namespace troupe::cluster
