#include "cluster/services/service.hpp"

#include <deque>
#include <map>

#include <caf/send.hpp>
#include <fmt/format.h>

#include "base/core/messages.hpp"
#include "base/files/envelope.hpp"
#include "cluster/caf/actor_access.hpp"
#include "cluster/caf/actor_host.hpp"
#include "cluster/caf/supervisor.hpp"
#include "cluster/protocol/local_rank.hpp"
#include "cluster/protocol/quiescence.hpp"
#include "cluster/services/respawner.hpp"

namespace troupe {

namespace {

using cluster::collect_atom;
using cluster::deposit_atom;
using cluster::member_token;
using cluster::value_slot;

struct registered_actor {
  std::string interface;
  detail::actor_maker make;
};

struct actor_registry {
  static actor_registry& get() {
    static actor_registry only;
    return only;
  }

  std::mutex mutex;
  std::map<std::string, registered_actor> kinds;
};

caf::error refusal(std::string cause) {
  return make_error(caf::sec::invalid_argument, std::move(cause));
}

class service final : public caf::event_based_actor {
 public:
  using event_based_actor::event_based_actor;

  [[nodiscard]] const char* name() const override { return "troupe.service"; }

  caf::behavior make_behavior() override {
    set_down_handler([this](const caf::down_msg& down) {
      std::erase_if(names_, [&](const auto& entry) { return entry.second.actor == down.source; });
      // A lookup that times out ends the actor that made it.
      std::erase_if(lookups_,
                    [&](const auto& entry) { return entry.second.second.source() == down.source; });
    });
    return {
        [this](cluster::publish_atom, const std::string& label, const caf::strong_actor_ptr& actor,
               const std::string& interface,
               std::uint64_t run) { return publish(label, {actor, interface, run}); },
        [this](cluster::lookup_atom, const std::string& label, const std::string& interface) {
          if (!names_.contains(label))
            monitor(current_sender());  // Making the promise takes the sender away.
          lookups_.emplace(label, std::pair{interface, make_response_promise()});
          answer_lookups(label);
          return caf::delegated<caf::strong_actor_ptr>{};
        },
        [this](cluster::spawn_atom, const std::string& kind, const caf::message& arguments,
               const std::optional<restart_limit>& limit,
               const std::string& interface) { return create(kind, arguments, limit, interface); },
        [this](cluster::respawn_atom, int rank, caf::message& order) {
          std::string kind = order.get_as<std::string>(1);
          cluster::spawn_surviving(system(), rank, std::move(order), std::move(kind),
                                   make_response_promise());
          return caf::delegated<caf::strong_actor_ptr>{};
        },
        [this](cluster::join_atom, member_token member, const value_slot& own) {
          std::vector<member_token>& holders = holders_[{own.group, own.from}];
          holders.push_back(member);
          return std::uint64_t{holders.size() - 1};
        },
        [this](deposit_atom, member_token member, value_slot& slot, caf::message& value) {
          resolve(slot.group, slot.from, member);
          deposit(slot, std::move(value));
        },
        [this](collect_atom, member_token member, value_slot& slot) {
          resolve(slot.group, slot.to, member);
          values_[slot].collector = make_response_promise();
          forward_value(slot);
          return caf::delegated<caf::ok_atom, caf::message>{};
        },
        [this](const cluster::leftovers& old) { remove(old); },
        [this](cluster::quiet_atom) {
          awaiting_quiet_.push_back(make_response_promise());
          cluster::local_rank::of(runtime::of(system()))
              .quiet()
              .await(cluster::quiescence::purpose::barrier, [self = address()] {
                caf::anon_send(caf::actor_cast<caf::actor>(self), cluster::quiet_atom::value, true);
              });
          return caf::delegated<void>{};
        },
        [this](cluster::quiet_atom, bool) {
          awaiting_quiet_.front().deliver(caf::unit);
          awaiting_quiet_.pop_front();
        },
    };
  }

  // Promises refer to this actor, so they must go before it can.
  void on_exit() override {
    names_.clear();
    lookups_.clear();
    values_.clear();
    awaiting_quiet_.clear();
  }

 private:
  struct published {
    caf::strong_actor_ptr actor;
    std::string interface;
    std::uint64_t run = 0;  // The one during which it was published, if any.
  };

  /// Whichever of a value and its collector came first.
  struct slot_entry {
    std::optional<caf::message> value;
    caf::response_promise collector;
  };

  caf::result<caf::strong_actor_ptr> publish(const std::string& label, const published& added) {
    if (!added.actor)
      return refusal("the handle is empty");
    const auto old = names_.find(label);
    if (old != names_.end() && !cluster::has_exited(old->second.actor))
      return refusal("another actor has that name");
    names_[label] = added;
    monitor(added.actor);
    answer_lookups(label);
    return added.actor;
  }

  void answer_lookups(const std::string& label) {
    const auto found = names_.find(label);
    if (found == names_.end())
      return;
    while (auto waiting = lookups_.extract(label)) {
      auto& [interface, promise] = waiting.mapped();
      if (interface == found->second.interface)
        promise.deliver(found->second.actor);
      else
        promise.deliver(refusal("it was published with another handle type"));
    }
  }

  caf::result<caf::strong_actor_ptr> create(const std::string& kind, const caf::message& arguments,
                                            const std::optional<restart_limit>& limit,
                                            const std::string& interface) {
    std::unique_lock lock{actor_registry::get().mutex};
    const auto& kinds = actor_registry::get().kinds;
    const auto found = kinds.find(kind);
    if (found == kinds.end())
      return refusal("no such actor is registered" + base::suggest(kind, base::keys_of(kinds)));
    const registered_actor chosen = found->second;
    lock.unlock();
    if (interface != chosen.interface)
      return refusal("its handle has another type");
    const auto make = [chosen, arguments](caf::actor_config& config) {
      return chosen.make(config, arguments);
    };
    caf::actor_config config{system().dummy_execution_unit()};
    caf::strong_actor_ptr made =
        limit ? cluster::supervise(runtime::of(system()), kind, *limit, make) : make(config);
    if (!made)
      return refusal(fmt::format("it does not take the arguments {}", to_string(arguments)));
    return made;
  }

  void resolve(cluster::group_id& group, std::uint64_t index, member_token member) {
    if (member == cluster::resolved)
      return;
    const std::vector<member_token>& holders = holders_[{group, index}];
    const auto found = std::find(holders.rbegin(), holders.rend(), member);
    group.generation = static_cast<std::uint64_t>(holders.rend() - found) - 1;
  }

  void deposit(const value_slot& slot, caf::message value) {
    const auto home = cluster::home_of_member(runtime::of(system()), slot.to);
    if (home.get() != ctrl()) {
      return send(caf::actor_cast<caf::actor>(home), deposit_atom::value, cluster::resolved, slot,
                  std::move(value));
    }
    values_[slot].value = std::move(value);
    forward_value(slot);
  }

  void forward_value(const value_slot& slot) {
    auto& [value, collector] = values_[slot];
    if (!value || !collector.pending())
      return;
    collector.deliver(caf::ok_atom_v, std::move(*value));
    values_.erase(slot);
  }

  void remove(const cluster::leftovers& old) {
    const auto is_over = [&](const cluster::group_id& group) {
      return group.epoch < old.epoch && !old.kept.contains(group.name);
    };
    for (auto& [slot, entry] : values_) {
      if (is_over(slot.group) && entry.collector.pending())
        entry.collector.deliver(cluster::cancelled_atom::value);
    }
    std::erase_if(values_, [&](const auto& entry) { return is_over(entry.first.group); });
    std::erase_if(holders_, [&](const auto& entry) { return is_over(entry.first.first); });
    if (old.failed_run != 0) {
      std::erase_if(names_, [&](const auto& entry) { return entry.second.run == old.failed_run; });
      for (auto& [label, lookup] : std::exchange(lookups_, {}))
        lookup.second.deliver(cluster::cancelled_atom::value);
    }
    old.on_removed();
  }

  std::map<std::string, published> names_;
  std::multimap<std::string, std::pair<std::string, caf::response_promise>> lookups_;
  std::map<value_slot, slot_entry> values_;
  // For a group without its generation, and a number: the members that have had it, in order.
  std::map<std::pair<cluster::group_id, std::uint64_t>, std::vector<member_token>> holders_;
  std::deque<caf::response_promise> awaiting_quiet_;
};

/// Names are spread over the ranks, so that no rank answers every lookup, unless ranks may die.
int home_of(const runtime& host, const std::string& name) {
  return cluster::local_rank::of(host).survives()
             ? 0
             : static_cast<int>(base::checksum(name) % host.size());
}

/// Where ranks may die, rank 0 looks after the supervised actors of all.
std::optional<detail::service_call> through_rank_0(const runtime& host,
                                                   const detail::service_call& call) {
  if (!call.is_supervised || !cluster::local_rank::of(host).survives() || call.rank < 0 ||
      call.rank >= host.size())
    return std::nullopt;
  return {{0, caf::make_message(cluster::respawn_atom::value, call.rank, call.request),
           std::chrono::duration<double>::max(), call.purpose}};
}

std::string explain(const detail::service_call& call, const caf::error& problem) {
  if (problem == caf::sec::request_timeout && call.timeout)
    return fmt::format("cannot {}: nobody published it within {} s", call.purpose,
                       call.timeout->count());
  return fmt::format("cannot {}: {}", call.purpose, describe(problem));
}

}  // namespace

caf::actor cluster::spawn_service(caf::actor_system& system) {
  return system.spawn<service, caf::hidden + caf::lazy_init>();
}

caf::strong_actor_ptr cluster::service_of(const runtime& host, int rank) {
  return actor_host::of(host.system()).remote().read_reference({service_id, rank});
}

caf::strong_actor_ptr cluster::home_of_member(const runtime& host, std::uint64_t index) {
  return service_of(host, static_cast<int>(index % host.size()));
}

void detail::register_actor(const std::string& kind, std::string interface, actor_maker make) {
  const std::lock_guard lock{actor_registry::get().mutex};
  if (!actor_registry::get()
           .kinds.emplace(kind, registered_actor{std::move(interface), std::move(make)})
           .second)
    base::fail("an actor is already registered as '{}'", kind);
}

detail::service_call detail::publishing(const runtime& host, const std::string& name,
                                        caf::strong_actor_ptr actor, std::string interface) {
  return {home_of(host, name),
          caf::make_message(cluster::publish_atom::value, name, std::move(actor),
                            std::move(interface), cluster::local_rank::of(host).current_run()),
          std::nullopt, fmt::format("publish '{}'", name)};
}

detail::service_call detail::looking_up(const runtime& host, const std::string& name,
                                        std::string interface,
                                        std::chrono::duration<double> timeout) {
  return {home_of(host, name),
          caf::make_message(cluster::lookup_atom::value, name, std::move(interface)), timeout,
          fmt::format("look up '{}'", name)};
}

detail::service_call detail::spawning(const spawn_order& order, std::string interface) {
  return {order.rank,
          caf::make_message(cluster::spawn_atom::value, order.kind, order.arguments,
                            order.supervise, std::move(interface)),
          std::nullopt, fmt::format("spawn '{}' on rank {}", order.kind, order.rank),
          order.supervise.has_value()};
}

void detail::await(caf::scheduled_actor* self, const service_call& call,
                   std::function<void(caf::strong_actor_ptr)> then) {
  if (const auto routed = through_rank_0(runtime::of(self->system()), call))
    return await(self, *routed, std::move(then));
  const caf::strong_actor_ptr home = cluster::service_of(runtime::of(self->system()), call.rank);
  caf::behavior on_answer{
      [then = std::move(then)](caf::strong_actor_ptr& found) { then(std::move(found)); },
      [](cluster::cancelled_atom) {},
      [call](const caf::error& problem) { throw error{explain(call, problem)}; }};
  // A call without a timeout is answered at once.
  if (call.timeout)
    cluster::ask(self, home, call.request, std::move(on_answer), call.timeout);
  else
    cluster::ask_in_order(self, home, call.request, std::move(on_answer));
}

caf::strong_actor_ptr detail::await(runtime& host, const service_call& call) {
  if (const auto routed = through_rank_0(host, call))
    return await(host, *routed);
  cluster::local_rank& here = cluster::local_rank::of(host);
  const cluster::completion<std::pair<caf::strong_actor_ptr, caf::error>> finish{here};
  host.system().spawn([finish, call,
                       home = cluster::service_of(host, call.rank)](caf::event_based_actor* self) {
    cluster::ask(
        self, home, call.request,
        {[finish](const caf::strong_actor_ptr& found) { finish({found, {}}); },
         [finish](cluster::cancelled_atom) { finish({nullptr, refusal("the run has failed")}); },
         [finish](const caf::error& problem) { finish({nullptr, problem}); }},
        call.timeout);
  });
  const cluster::scheduler::blocking_section waiting{
      cluster::actor_host::of(host.system()).threads()};
  here.wait([&] { return finish.ready() || here.interrupted(); });
  if (!finish.ready())
    base::fail("cannot {}: the run has failed", call.purpose);
  const auto& [actor, problem] = finish.result();
  if (problem)
    throw error{explain(call, problem)};
  return actor;
}

}  // namespace troupe
