#pragma once

#include <caf/mailbox_element.hpp>

#include "cluster/caf/exports.hpp"
#include "cluster/caf/proxies.hpp"
#include "cluster/protocol/request_table.hpp"

namespace troupe::wire {

/// Each handle that it writes keeps its actor alive until it has been read `readers` times.
class handle_table {
 public:
  cluster::bridge& bridge;
  std::int64_t readers = 1;
};

}  // namespace troupe::wire

namespace troupe::cluster {

class scheduler;

/// Every rank's service actor has this id on the wire.
inline constexpr caf::actor_id service_id = first_well_known_id;

/// Well-known ids come in blocks of this many.
inline constexpr caf::actor_id ids_per_block = caf::actor_id{1} << 24;

/// Connects one rank's actors to the others': it carries their messages, links and exits.
class bridge {
 public:
  struct hooks {
    std::function<void(const failure&)> fail;
    /// Whether the calling thread can wait for the network without stopping it.
    std::function<bool()> may_wait;
  };

  /// While one exists, this thread's messages never pause. `make_receipt` is called for each that
  /// is held.
  class without_pausing {
   public:
    explicit without_pausing(const std::function<flow_control::receipt()>& make_receipt);
    without_pausing(const without_pausing&) = delete;
    without_pausing& operator=(const without_pausing&) = delete;
    ~without_pausing();

   private:
    const std::function<flow_control::receipt()>* outer_;
  };

  bridge(caf::actor_system& system, scheduler& threads, messenger& post, flow_control& flow,
         hooks callbacks);

  messenger& post() { return post_; }
  flow_control& flow() { return flow_; }
  export_table& exports() { return exports_; }
  proxy_table& proxies() { return proxies_; }

  /// For handles that are read once.
  wire::handle_table* handles() { return &handles_; }

  /// For handles that may be read any number of times. Their actors live until the runtime ends.
  wire::handle_table* lasting_handles() { return &lasting_handles_; }

  reference write_reference(caf::actor_control_block* actor, std::int64_t copies = 1);
  caf::strong_actor_ptr read_reference(reference arrived);

  /// Opens a block of well-known ids, which is retired when the result and its copies are gone.
  /// Numbers start at 1, and grow.
  std::shared_ptr<void> open_block(std::uint64_t number);

  void send(proxy& to, caf::mailbox_element& element);
  void send_link(frame_type type, address to, caf::abstract_actor& local);

  /// Lets go of unused handles and credit, and returns whether it found any. It also happens by
  /// itself, now and then. Call it inside `messenger::progress`.
  bool sweep();

  /// Lets go of the last message's sender and receiver, and returns whether it had any. Call it
  /// inside `messenger::progress`, or once that has ended.
  bool forget_recent();

  /// For a rank that is leaving, whose actors will all be stopped anyway.
  void stop_sweeping() { sweeps_ = false; }

  /// For a rank that has left.
  void forget_requests() { requests_.clear(); }

 private:
  using requester = std::pair<caf::strong_actor_ptr, caf::message_id>;

  /// The ends of the last message. Most messages have the same, and then need no table.
  struct recent_ends {
    reference from;
    caf::strong_actor_ptr sender;
    std::int64_t repeats = 0;  // Reads of `from` that the table has yet to count.
    caf::actor_id to = 0;
    caf::strong_actor_ptr receiver;
  };

  caf::strong_actor_ptr read_sender(reference from);
  void count_repeats();
  void send_without_credit(proxy& to, frame& out, std::int64_t cost,
                           const caf::mailbox_element& element);
  bool note_request(const caf::mailbox_element& element, reference sender, int to);
  void fail_requests(int dead);
  void receive(int from, wire::reader& in);
  void announce_exit(caf::actor_id local, caf::actor_id known_as, const std::vector<int>& watchers,
                     const caf::error& reason);
  void send_down(int to, caf::actor_id id, const caf::error& reason);
  void sweep_when_due();

  caf::actor_system& system_;
  scheduler& scheduler_;
  messenger& post_;
  flow_control& flow_;
  hooks hooks_;
  wire::handle_table handles_{*this};
  wire::handle_table lasting_handles_{*this, std::int64_t{1} << 20};
  request_table<requester> requests_;  // Only if ranks may die.
  export_table exports_;
  proxy_table proxies_;
  recent_ends recent_;
  std::atomic<bool> sweeps_{true};
  std::chrono::nanoseconds next_sweep_{};

  std::mutex blocks_mutex_;
  std::map<std::uint64_t, std::weak_ptr<void>> blocks_;
  std::uint64_t last_block_ = 0;
};

}  // namespace troupe::cluster
