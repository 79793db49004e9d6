#include "cluster/caf/proxies.hpp"

#include <caf/default_attachable.hpp>
#include <caf/exit_reason.hpp>

#include "cluster/caf/actor_access.hpp"
#include "cluster/caf/bridge.hpp"
#include "cluster/caf/reply_guard.hpp"

namespace troupe::cluster {

using observer = caf::default_attachable::observe_token;

caf::node_id node_id_of(int rank) {
  return caf::make_node_id(rank + 1, {'t', 'r', 'o', 'u', 'p', 'e'});
}

int rank_of(const caf::node_id& node) {
  return static_cast<int>(static_cast<const caf::node_id::default_data&>(*node).process_id()) - 1;
}

proxy::proxy(caf::actor_config& config, bridge& owner, cluster::address where)
    : actor_proxy{config}, owner_{owner}, where_{where}, window_{where, owner.flow()} {}

void proxy::enqueue(caf::mailbox_element_ptr element, caf::execution_unit*) {
  reply_guard::remove_from(element->stages);
  if (getf(is_terminated_flag))
    refuse(element->sender, element->mid, caf::sec::request_receiver_down);
  else if (!watching_ || !is_broken_link(*element))
    owner_.send(*this, *element);
}

void proxy::attach(caf::attachable_ptr added) {
  if (dynamic_cast<caf::default_attachable*>(added.get()) != nullptr)
    ++monitors_;
  monitorable_actor::attach(std::move(added));
  watch();
}

std::size_t proxy::detach(const caf::attachable::token& what) {
  const std::size_t removed = monitorable_actor::detach(what);
  if (what.subtype == caf::attachable::token::observer &&
      static_cast<const observer*>(what.ptr)->type == caf::default_attachable::monitor)
    monitors_ -= removed;
  return removed;
}

void proxy::add_link(caf::abstract_actor* local) {
  watch();
  monitorable_actor::add_link(local);
}

bool proxy::add_backlink(caf::abstract_actor* local) {
  const bool added = monitorable_actor::add_backlink(local);
  if (added) {
    watch();
    owner_.send_link(frame_type::link, where_, *local);
  }
  return added;
}

bool proxy::remove_backlink(caf::abstract_actor* local) {
  const bool removed = monitorable_actor::remove_backlink(local);
  if (removed)
    owner_.send_link(frame_type::unlink, where_, *local);
  return removed;
}

void proxy::kill_proxy(caf::execution_unit* host, caf::error reason) {
  cleanup(std::move(reason), host);
}

void proxy::watch() {
  if (!getf(is_terminated_flag) && !watching_.exchange(true))
    owner_.post().post(where_.rank, frame_type::watch, where_.id);
}

/// The other rank mirrors each link, and learns of the exit anyway. It must not hear it twice.
bool proxy::is_broken_link(const caf::mailbox_element& element) {
  if (!element.sender || !has_exited(element.sender) ||
      !element.content().match_elements<caf::exit_msg>())
    return false;
  return detach(observer{element.sender->address(), caf::default_attachable::link}) > 0;
}

bool proxy::is_unused() const {
  // An `actor_addr` is a weak reference, and must stay usable. So is each monitor, which needs
  // less.
  const auto looks_unused = [this] {
    const std::size_t monitors = getf(is_terminated_flag) ? 0 : monitors_.load();
    return ctrl()->weak_refs == 1 + monitors && ctrl()->strong_refs == 1;
  };
  // Between the two counts, another thread may have traded one sort of reference for the other.
  return looks_unused() && looks_unused();  // NOLINT(misc-redundant-expression)
}

reference proxy_table::write(proxy& known, std::int64_t copies) {
  const std::lock_guard lock{lock_};
  if (known.generation_ == reference::uncounted)
    return {known.where_.id, known.where_.rank};
  known.counts_.add(known.generation_ + 1, copies);
  return {known.where_.id, known.where_.rank, known.generation_ + 1};
}

caf::strong_actor_ptr proxy_table::read(reference arrived, std::int64_t times) {
  const address where{arrived.id, arrived.rank};
  const std::lock_guard lock{lock_};
  if (closed_ || post_.is_lost(where.rank))
    return make_dead(where);
  caf::strong_actor_ptr& handle = proxies_[where];
  if (!handle)
    handle = make(where);
  if (arrived.generation != reference::uncounted) {
    proxy& known = proxy::of(*handle);
    known.counts_.add(arrived.generation, -times);
    if (known.generation_ == reference::uncounted)
      known.generation_ = arrived.generation;
  }
  return handle;
}

proxy* proxy_table::find(address where) {
  const std::lock_guard lock{lock_};
  const auto found = proxies_.find(where);
  return found != proxies_.end() ? &proxy::of(*found->second) : nullptr;
}

caf::strong_actor_ptr proxy_table::make(address where) {
  caf::actor_config config;
  return caf::make_actor<proxy, caf::strong_actor_ptr>(where.id, node_id_of(where.rank), &system_,
                                                       config, owner_, where);
}

caf::strong_actor_ptr proxy_table::make_dead(address where) {
  caf::strong_actor_ptr handle = make(where);
  proxy::of(*handle).kill_proxy(nullptr, post_.is_lost(where.rank)
                                             ? caf::exit_reason::remote_link_unreachable
                                             : caf::exit_reason::unknown);
  return handle;
}

bool proxy_table::sweep(const std::function<bool(caf::actor_id)>& is_retired) {
  std::vector<caf::strong_actor_ptr> removed;  // Outlives the lock.
  bool sent = false;
  const std::lock_guard lock{lock_};
  std::erase_if(proxies_, [&](auto& entry) {
    auto& [where, handle] = entry;
    proxy& each = proxy::of(*handle);
    // Both ranks forget the credit of a well-known actor by themselves, once it is retired.
    const bool well_known = where.id >= first_well_known_id;
    if (!each.is_unused() || each.window_.is_congested() || (well_known && !is_retired(where.id))) {
      flow_.return_idle_loan(each.window_);
      return false;
    }
    if (each.generation_ != reference::uncounted) {
      post_.post(where.rank, frame_type::release, where.id, std::exchange(each.counts_, {}));
      each.generation_ = reference::uncounted;
      sent = true;
    }
    sent |= !well_known && flow_.settle(each.window_);
    if ((each.watching_ && !has_exited(handle)) || (!well_known && !each.window_.is_settled()))
      return false;
    removed.push_back(std::move(handle));
    return true;
  });
  return sent || !removed.empty();
}

std::size_t proxy_table::size() const {
  const std::lock_guard lock{lock_};
  return proxies_.size();
}

void proxy_table::lose(int rank) {
  std::vector<caf::strong_actor_ptr> removed;
  std::unique_lock lock{lock_};
  std::erase_if(proxies_, [&](auto& entry) {
    if (entry.first.rank == rank)
      removed.push_back(std::move(entry.second));
    return entry.first.rank == rank;
  });
  lock.unlock();
  for (const caf::strong_actor_ptr& handle : removed)
    proxy::of(*handle).kill_proxy(nullptr, caf::exit_reason::remote_link_unreachable);
}

void proxy_table::close() {
  std::unique_lock lock{lock_};
  closed_ = true;
  const auto all = std::exchange(proxies_, {});
  lock.unlock();
  for (const auto& [where, handle] : all)
    proxy::of(*handle).kill_proxy(nullptr, caf::exit_reason::remote_link_unreachable);
}

}  // namespace troupe::cluster
