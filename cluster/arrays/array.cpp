#include "cluster/arrays/array.hpp"

#include <caf/send.hpp>

#include "base/core/messages.hpp"
#include "cluster/arrays/coordinator.hpp"
#include "cluster/arrays/lane.hpp"
#include "cluster/protocol/local_rank.hpp"

namespace troupe::arrays {

namespace {

struct array_registry {
  static array_registry& get() {
    static auto* const only = new array_registry;
    return *only;
  }

  std::shared_ptr<array> find(const runtime& host, const std::string& name) {
    const auto found = arrays.find({&host, name});
    const std::shared_ptr<array> known = found != arrays.end() ? found->second.lock() : nullptr;
    return known && !known->ended ? known : nullptr;
  }

  std::mutex mutex;
  std::map<std::pair<const runtime*, std::string>, std::weak_ptr<array>> arrays;
};

}  // namespace

array::array(runtime& owner, layout chosen, std::uint64_t steps, element_type kind,
             std::size_t lanes)
    : host{owner},
      where{std::move(chosen)},
      balance_every{steps},
      type{kind},
      stores(lanes),
      actors_{owner} {}

lane_handle array::lane(std::size_t which, int rank) const {
  return caf::actor_cast<lane_handle>(actors_.find(1 + which, rank));
}

lane_handle array::home_lane(std::uint64_t number) const {
  return lane(lane_number(number), where.home_of(number));
}

coordinator_handle array::coordinator(int rank) const {
  return caf::actor_cast<coordinator_handle>(actors_.find(0, rank));
}

void array::add(std::uint64_t number, std::shared_ptr<void> state) {
  stores[lane_number(number)].elements[number] = {number, {type.state, std::move(state)}};
}

void array::start() {
  all_ranks_ = cluster::local_rank::of(host).need_all_ranks(fmt::format("array '{}'", where.name));
  if (!host.lost_ranks().empty())
    base::fail("array '{}' needs all ranks, and one has died", where.name);
  {
    array_registry& known = array_registry::get();
    const std::lock_guard lock{known.mutex};
    if (known.find(host, where.name))
      base::refuse({}, "there is already an array '{}'; destroy it first", where.name);
    std::erase_if(known.arrays, [](const auto& entry) { return entry.second.expired(); });
    known.arrays[{&host, where.name}] = weak_from_this();
    ended = false;
  }
  actors_.add(0, spawn_coordinator(shared_from_this()));
  for (std::size_t which = 0; which < stores.size(); ++which)
    actors_.add(1 + which, spawn_lane(shared_from_this(), which));
}

void array::stop() {
  all_ranks_.reset();
  if (ended.exchange(true))
    return;
  for (std::size_t number = 0; number <= stores.size(); ++number)
    caf::anon_send_exit(actors_.find(number, host.rank()), caf::exit_reason::kill);
}

void array::require_usable() const {
  if (ended)
    base::fail("array '{}' has been destroyed", where.name);
  if (broken)
    base::fail("array '{}' did not survive a failed run; destroy it, and make it anew", where.name);
}

void array::deliver(const destination& to, std::shared_ptr<void> value,
                    std::optional<destination> answer_to) const {
  if (to.is == destination::type::actor)
    return caf::anon_send(to.actor, to.label.use->to_message(value.get()));
  const std::shared_ptr<array> other = find_named(host, to.array);
  parcel message{to.label.use, std::move(value)};
  if (to.is == destination::type::all_elements)
    return caf::anon_send(other->coordinator(0), spread_atom::value, std::move(message));
  caf::anon_send(
      other->home_lane(to.number), enter_atom::value,
      envelope{
          .target = to.number, .message = std::move(message), .answer_to = std::move(answer_to)});
}

std::shared_ptr<array> find_named(const runtime& host, const std::string& name) {
  array_registry& known = array_registry::get();
  const std::lock_guard lock{known.mutex};
  std::shared_ptr<array> found = known.find(host, name);
  if (!found)
    base::fail("there is no array '{}'", name);
  return found;
}

}  // namespace troupe::arrays
