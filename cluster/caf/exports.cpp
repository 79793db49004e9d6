#include "cluster/caf/exports.hpp"

#include <utility>

#include <caf/abstract_actor.hpp>
#include <caf/exit_reason.hpp>

#include "cluster/caf/actor_access.hpp"

namespace troupe::cluster {

reference export_table::write(caf::actor_control_block& actor, std::int64_t copies) {
  const std::lock_guard lock{lock_};
  if (closed_)
    return {actor.id(), rank_};
  if (last_ == entries_.end() || last_->first != actor.id())
    last_ = entries_.try_emplace(actor.id()).first;
  entry& own = last_->second;
  if (own.known_as >= first_well_known_id)
    return {own.known_as, rank_};
  // An actor that is being destroyed cannot be kept.
  if (!own.actor && !own.exited && intrusive_ptr_upgrade_weak(&actor))
    own.actor.reset(&actor, false);
  own.known_as = actor.id();
  own.counts.add(0, copies);
  return {actor.id(), rank_, 0};
}

caf::strong_actor_ptr export_table::read(reference returned) {
  discarded unused;
  const std::lock_guard lock{lock_};
  const auto found = find(returned.id);
  if (found == entries_.end())
    return nullptr;
  caf::strong_actor_ptr actor = found->second.actor;
  if (returned.generation != reference::uncounted) {
    found->second.counts.add(returned.generation, -1);
    unused = trim(found);
  }
  return actor;
}

void export_table::release(caf::actor_id id, const reference_counts& counts) {
  discarded unused;
  const std::lock_guard lock{lock_};
  if (const auto found = find(id); found != entries_.end()) {
    found->second.counts.add(counts);
    unused = trim(found);
  }
}

void export_table::pin(const caf::strong_actor_ptr& actor, std::optional<caf::actor_id> known_as) {
  std::unique_lock lock{lock_};
  last_ = entries_.try_emplace(actor->id()).first;
  entry& own = last_->second;
  own.actor = actor;
  own.known_as = known_as.value_or(actor->id());
  own.pinned = true;
  if (known_as)
    own_ids_[*known_as] = actor->id();
  const bool awaited = std::exchange(own.awaits_exit, true);
  lock.unlock();
  if (!awaited)
    await_exit(actor);
}

void export_table::watch(caf::actor_id id, int rank) {
  std::unique_lock lock{lock_};
  const auto found = find(id);
  if (found == entries_.end() || (!found->second.actor && !found->second.awaits_exit)) {
    const bool known = found != entries_.end() && found->second.exited;
    const caf::error reason = known ? found->second.exit_reason : caf::exit_reason::unknown;
    const caf::actor_id own_id = found != entries_.end() ? found->first : id;
    lock.unlock();
    return announce_(own_id, id, {rank}, reason);
  }
  found->second.watchers.push_back(rank);
  if (std::exchange(found->second.awaits_exit, true))
    return;
  const caf::strong_actor_ptr actor = found->second.actor;
  lock.unlock();
  await_exit(actor);
}

export_table::entry_map::iterator export_table::find(caf::actor_id known_as) {
  if (last_ != entries_.end() && last_->second.known_as == known_as)
    return last_;
  if (known_as < first_well_known_id)
    return last_ = entries_.find(known_as);
  const auto own = own_ids_.find(known_as);
  return last_ = own != own_ids_.end() ? entries_.find(own->second) : entries_.end();
}

export_table::discarded export_table::trim(entry_map::iterator changed) {
  entry& own = changed->second;
  if (!own.counts.is_zero() || own.pinned)
    return {};
  if (own.awaits_exit)
    return {std::move(own.actor), {}};
  last_ = entries_.end();
  return {nullptr, entries_.extract(changed)};
}

void export_table::await_exit(const caf::strong_actor_ptr& actor) {
  actor->get()->attach_functor(
      [this, id = actor->id()](const caf::error& reason) { on_exit(id, reason); });
}

void export_table::on_exit(caf::actor_id id, const caf::error& reason) {
  std::unique_lock lock{lock_};
  const auto found = entries_.find(id);
  if (found == entries_.end())
    return;
  entry& own = found->second;
  const caf::strong_actor_ptr actor = std::move(own.actor);
  const std::vector<int> watchers = std::exchange(own.watchers, {});
  const caf::actor_id known_as = own.known_as;
  own.exit_reason = reason;  // For those that watch later.
  own.exited = true;
  own.awaits_exit = false;
  own.pinned = known_as >= first_well_known_id;
  const discarded unused = trim(found);
  lock.unlock();
  announce_(id, known_as, watchers, reason);
}

bool export_table::sweep(const std::function<bool(caf::actor_id)>& is_retired) {
  std::vector<entry_map::node_type> retired;
  std::vector<caf::strong_actor_ptr> exited;
  std::unique_lock lock{lock_};
  last_ = entries_.end();
  std::erase_if(own_ids_, [&](const auto& ids) {
    const bool is_over = is_retired(ids.first) && entries_.at(ids.second).exited;
    if (is_over)
      retired.push_back(entries_.extract(ids.second));
    return is_over;
  });
  for (auto& [id, each] : entries_) {
    if (each.actor && has_exited(each.actor) && !std::exchange(each.awaits_exit, true))
      exited.push_back(each.actor);
  }
  lock.unlock();
  for (const caf::strong_actor_ptr& actor : exited)
    await_exit(actor);
  return !exited.empty();
}

std::size_t export_table::size() const {
  const std::lock_guard lock{lock_};
  return entries_.size();
}

std::vector<caf::strong_actor_ptr> export_table::close() {
  std::unique_lock lock{lock_};
  closed_ = true;
  own_ids_.clear();
  const entry_map all = std::exchange(entries_, {});
  last_ = entries_.end();
  lock.unlock();
  std::vector<caf::strong_actor_ptr> actors;
  for (const auto& [id, each] : all) {
    if (each.actor)
      actors.push_back(each.actor);
  }
  return actors;
}

}  // namespace troupe::cluster
