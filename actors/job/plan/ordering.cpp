#include "actors/job/plan/ordering.hpp"

#include <ranges>
#include <set>

#include "actors/job/spec/parameters.hpp"
#include "base/core/messages.hpp"

namespace troupe::jobs {

namespace {

/// All that `next` leads to from `start`, with `start` itself. `next` takes a node and a function
/// to call for each of its successors.
template <class Node, class Next>
std::set<Node> reachable(Node start, const Next& next) {
  std::set<Node> seen{start};
  for (std::vector<Node> open{start}; !open.empty();) {
    const Node node = open.back();
    open.pop_back();
    next(node, [&](Node other) {
      if (seen.insert(other).second)
        open.push_back(other);
    });
  }
  return seen;
}

/// An actor that serves calls has work to do until its callers are done.
std::set<std::size_t> with_callers(const std::vector<planned_actor>& plan, std::size_t actor) {
  return reachable(actor, [&](std::size_t server, const auto& visit) {
    for (std::size_t caller = 0; caller < plan.size(); ++caller) {
      if (std::ranges::count(plan[caller].uses, server) > 0)
        visit(caller);
    }
  });
}

/// Whether `earlier` can be done only if `later` has started.
bool needs(const std::vector<planned_actor>& plan, std::size_t earlier, std::size_t later) {
  enum class stage { running, done };
  using goal = std::pair<std::size_t, stage>;
  const auto preconditions = [&](goal wanted, const auto& visit) {
    const planned_actor& actor = plan[wanted.first];
    if (wanted.second == stage::done) {
      visit({wanted.first, stage::running});
      for (const port_address& source : actor.inputs | std::views::join)
        visit({source.actor, stage::done});
      return;
    }
    for (const std::size_t other : actor.after)
      visit({other, stage::done});
    for (const std::optional<std::size_t>& server : actor.uses) {
      if (server)
        visit({*server, stage::running});
    }
    // Its readers must give it credit.
    for (std::size_t reader = 0; reader < plan.size(); ++reader) {
      if (std::ranges::count(plan[reader].inputs | std::views::join, wanted.first,
                             &port_address::actor) > 0)
        visit({reader, stage::running});
    }
  };
  return reachable(goal{earlier, stage::done}, preconditions).contains({later, stage::running});
}

}  // namespace

bool takes_after(const kind& type) {
  return find_named(type.parameters, "after") == nullptr;
}

void plan_order(const job& wanted, std::vector<planned_actor>& plan) {
  for (std::size_t later = 0; later < plan.size(); ++later) {
    const actor_spec& actor = wanted.actors[later];
    if (!actor.keys.contains("after") || !takes_after(*plan[later].type))
      continue;
    value given = actor.keys.at("after");
    locate(given, actor.where);
    check_value({.name = "after", .list = true}, given);
    for (const value& each : as_list(given)) {
      const auto name = each.as<std::string>();
      const planned_actor* const found = find_named(plan, name);
      if (found == nullptr) {
        base::refuse(each.where, "unknown actor {}{}", base::quote(name),
                     base::suggest(name, names_of(plan)));
      }
      if (!wanted.options.checkpoint.empty()) {
        throw input_error{each.where,
                          "a job with 'after' cannot take checkpoints; run its steps as separate "
                          "jobs, or leave out the checkpoint folder"};
      }
      for (const std::size_t earlier :
           with_callers(plan, static_cast<std::size_t>(found - plan.data()))) {
        if (needs(plan, earlier, later)) {
          base::refuse(
              each.where,
              "'{0}' cannot start after '{1}', which cannot finish before '{0}' has started",
              actor.name, name);
        }
        plan[later].after.push_back(earlier);
      }
    }
  }
}

bool starts_after(const std::vector<planned_actor>& plan, std::size_t later, std::size_t earlier) {
  const auto predecessors = [&](std::size_t actor, const auto& visit) {
    std::ranges::for_each(plan[actor].after, visit);
  };
  return later != earlier && reachable(later, predecessors).contains(earlier);
}

bool is_awaited(const std::vector<planned_actor>& plan, std::size_t actor) {
  return std::ranges::any_of(
      plan, [&](const planned_actor& other) { return std::ranges::count(other.after, actor) > 0; });
}

}  // namespace troupe::jobs
