#pragma once

#include <unordered_map>

#include <caf/actor_proxy.hpp>

#include "cluster/protocol/flow_control.hpp"

namespace troupe::cluster {

class bridge;

/// CAF's name for a rank, and back.
caf::node_id node_id_of(int rank);
int rank_of(const caf::node_id& node);

/// Stands for an actor of another rank, and passes on what it is given. Once something monitors it
/// or links to it, it asks to be told of that actor's exit, and then exits for the same reason.
class proxy final : public caf::actor_proxy {
 public:
  proxy(caf::actor_config& config, bridge& owner, cluster::address where);

  static proxy& of(caf::actor_control_block& handle) { return static_cast<proxy&>(*handle.get()); }

  void enqueue(caf::mailbox_element_ptr element, caf::execution_unit*) override;
  void attach(caf::attachable_ptr added) override;
  std::size_t detach(const caf::attachable::token& what) override;
  void add_link(caf::abstract_actor* local) override;
  bool add_backlink(caf::abstract_actor* local) override;
  bool remove_backlink(caf::abstract_actor* local) override;
  void kill_proxy(caf::execution_unit* host, caf::error reason) override;

  [[nodiscard]] cluster::address where() const { return where_; }
  flow_control::window& window() { return window_; }

 private:
  friend class proxy_table;

  void watch();
  bool is_broken_link(const caf::mailbox_element& element);

  /// Whether nothing refers to it but its table and monitors.
  [[nodiscard]] bool is_unused() const;

  bridge& owner_;
  cluster::address where_;
  flow_control::window window_;
  std::atomic<std::size_t> monitors_{0};
  std::atomic<bool> watching_{false};

  // The table's lock guards these.
  reference_counts counts_;
  std::uint32_t generation_ = reference::uncounted;
};

/// The one proxy of each remote actor that this rank knows. Any thread may use it.
class proxy_table {
 public:
  proxy_table(caf::actor_system& system, bridge& owner, messenger& post, flow_control& flow)
      : system_{system}, owner_{owner}, post_{post}, flow_{flow} {}

  /// A reference that will be read `copies` times.
  reference write(proxy& known, std::int64_t copies);

  /// Makes a proxy if there is none.
  caf::strong_actor_ptr read(reference arrived, std::int64_t times = 1);

  /// Null if there is none. Only `sweep`, `lose` and `close` remove proxies.
  proxy* find(address where);

  /// A handle to an actor that is gone. Requests to it fail.
  caf::strong_actor_ptr make_dead(address where);

  /// Gives back the references and credit of unused proxies, and removes those that need nothing
  /// more. Returns whether it did anything. Call it inside `messenger::progress`.
  bool sweep(const std::function<bool(caf::actor_id)>& is_retired);

  [[nodiscard]] std::size_t size() const;

  /// Makes the proxies of a dead rank exit. Call it inside `messenger::progress`.
  void lose(int rank);

  /// Makes every proxy exit, also those that are asked for later.
  void close();

 private:
  caf::strong_actor_ptr make(address where);

  caf::actor_system& system_;
  bridge& owner_;
  messenger& post_;
  flow_control& flow_;
  mutable base::spin_lock lock_;
  std::unordered_map<address, caf::strong_actor_ptr, address_hash> proxies_;
  bool closed_ = false;
};

}  // namespace troupe::cluster
