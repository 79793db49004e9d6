#include "cluster/protocol/group_roster.hpp"

#include <algorithm>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <troupe/error.hpp>

#include "base/core/messages.hpp"

namespace troupe::cluster {

namespace {

/// Why a member's value has not come.
enum class absence { none, late, exited, never_joined };

/// The members of all ranks, by name and number.
class member_index {
 public:
  explicit member_index(const std::vector<member_status>& all) {
    for (const member_status& each : all)
      members_.emplace(std::pair{each.group.name, each.index}, &each);
  }

  [[nodiscard]] absence absence_of(const group_id& group, std::uint64_t index,
                                   std::uint64_t operation) const {
    absence found = absence::never_joined;
    for (auto [at, end] = members_.equal_range({group.name, index}); at != end; ++at) {
      const member_status& each = *at->second;
      if (each.started == 0) {
        found = std::min(found, each.alive ? absence::late : absence::exited);
      } else if (each.knows_generation ? each.group == group : each.group.epoch == group.epoch) {
        const auto wait = each.waits.lower_bound({operation, 0});
        const bool cut_off =
            !each.alive && wait != each.waits.end() && wait->first.first == operation;
        if (each.started > operation && !cut_off)
          return absence::none;
        return each.alive ? absence::late : absence::exited;
      }
    }
    return found;
  }

  /// Such as "member 1 has exited, and members 2, 3 never joined".
  [[nodiscard]] std::string name_missing(const group_id& group, std::uint64_t operation) const {
    constexpr std::size_t most_named = 8;
    std::map<absence, std::vector<std::uint64_t>> missing;
    for (std::uint64_t index = 0; index < group.name.size; ++index)
      missing[absence_of(group, index, operation)].push_back(index);
    missing.erase(absence::none);
    std::vector<std::string> parts;
    parts.reserve(missing.size());
    for (const auto& [why, indices] : missing) {
      parts.push_back(fmt::format("member{} {} {}", indices.size() == 1 ? "" : "s",
                                  base::list_some(indices, most_named),
                                  why == absence::late     ? "did not start it"
                                  : why == absence::exited ? "left the group before taking part"
                                                           : "never joined"));
    }
    return fmt::to_string(fmt::join(parts, ", and "));
  }

 private:
  std::multimap<std::pair<group_name, std::uint64_t>, const member_status*> members_;
};

}  // namespace

std::optional<unfinished_operation> find_unfinished(const std::vector<member_status>& all,
                                                    bool still) {
  const member_index index{all};
  std::optional<unfinished_operation> found;
  for (const member_status& waiter : all) {
    if (!waiter.alive || !waiter.knows_generation)
      continue;
    for (const auto& [awaited, what] : waiter.waits) {
      const auto [operation, sender] = awaited;
      const absence why = index.absence_of(waiter.group, sender, operation);
      const bool is_impossible = why == absence::exited || (why == absence::never_joined && still);
      if (why == absence::none || (found && !is_impossible))
        continue;
      found = {fmt::format("in group '{}', {} {}, because {}", waiter.group.name.text, what,
                           is_impossible ? "can never finish" : "has not finished",
                           index.name_missing(waiter.group, operation)),
               is_impossible};
      if (is_impossible)
        return found;
    }
  }
  return found;
}

std::set<group_id> find_intact(const std::vector<member_status>& all) {
  std::map<std::pair<group_id, std::uint64_t>, std::uint64_t> in_step;
  std::set<group_id> intact;
  for (const member_status& each : all) {
    if (each.alive && each.knows_generation && each.waits.empty() &&
        ++in_step[{each.group, each.started}] == each.group.name.size)
      intact.insert(each.group);
  }
  return intact;
}

void group_roster::summary::add(const summary& other) {
  any_member |= other.any_member;
  any_waits |= other.any_waits;
  alive.insert(other.alive.begin(), other.alive.end());
  unstarted.insert(other.unstarted.begin(), other.unstarted.end());
}

std::shared_ptr<group_roster::entry> group_roster::enlist(group_name name, std::uint64_t index,
                                                          std::function<bool()> is_alive) {
  const std::lock_guard lock{mutex_};
  return entries_.emplace_back(
      std::make_shared<entry>(entry{{{std::move(name)}, index}, std::move(is_alive)}));
}

std::uint64_t group_roster::start_operation(entry& member) {
  const std::lock_guard lock{mutex_};
  group_id& group = member.status.group;
  if (member.broken) {
    base::fail("group '{}' did not survive a failed run; create all its members anew",
               group.name.text);
  }
  if (member.status.started++ == 0)
    group.epoch = epoch_of(group.name);
  return group.epoch;
}

void group_roster::update(entry& member, const std::function<void(member_status&)>& change) {
  const std::lock_guard lock{mutex_};
  change(member.status);
}

group_roster::summary group_roster::summarize() const {
  summary found;
  for (const member_status& each : members()) {
    found.any_member = true;
    if (!each.alive)
      continue;
    found.any_waits |= !each.waits.empty();
    found.alive.insert(each.group.name);
    if (each.started == 0)
      found.unstarted.insert(each.group.name);
  }
  return found;
}

std::vector<member_status> group_roster::members() const {
  const std::lock_guard lock{mutex_};
  std::vector<member_status> all;
  all.reserve(entries_.size());
  for (const auto& each : entries_)
    all.emplace_back(each->status).alive = each->is_alive();
  return all;
}

std::uint64_t group_roster::next_epoch(const std::set<group_name>& open) {
  const std::lock_guard lock{mutex_};
  std::map<group_name, std::uint64_t> kept;
  for (const group_name& name : open)
    kept[name] = epoch_of(name);
  older_epochs_ = std::move(kept);
  return ++epoch_;
}

void group_roster::break_all_but(const std::set<group_id>& intact) {
  const std::lock_guard lock{mutex_};
  std::erase_if(entries_, [&](const auto& each) {
    return each->broken = each->status.started > 0 && !intact.contains(each->status.group);
  });
}

void group_roster::forget_dead() {
  const std::lock_guard lock{mutex_};
  std::erase_if(entries_, [](const auto& each) { return !each->is_alive(); });
}

std::uint64_t group_roster::epoch_of(const group_name& name) const {
  const auto older = older_epochs_.find(name);
  return older != older_epochs_.end() ? older->second : epoch_;
}

}  // namespace troupe::cluster
