#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "actors/evolve/engines/problem.hpp"
#include "actors/job/checkpoint/identity.hpp"

namespace troupe::engines {

/// The actor under another name, without its wiring and some of its keys, and with `changes`.
inline jobs::planned_actor stripped(const jobs::planned_actor& actor, std::string name,
                                    std::initializer_list<std::string_view> unwanted,
                                    value::table changes) {
  value::table defaults;
  for (const parameter& declared : actor.type->parameters) {
    if (actor.parameters.has(declared.name) && std::ranges::count(unwanted, declared.name) == 0) {
      (actor.parameters.given(declared.name) ? changes : defaults)
          .emplace(declared.name, actor.parameters.at(declared.name));
    }
  }
  return {.name = std::move(name),
          .type = actor.type,
          .parameters = {std::move(changes), std::move(defaults), {}}};
}

/// All that must stay the same throughout a study: the search and its objective, but neither the
/// budget, nor the outputs, nor the patience with a trial.
inline std::vector<jobs::planned_actor> plan_of_study(const problem& spec,
                                                      const std::vector<jobs::planned_actor>& plan,
                                                      std::size_t actor) {
  // With a key for each parameter, a refusal names the one that differs.
  value::table space;
  for (const value& part : space_setting(spec.space).as<value::list>()) {
    auto entry = part.as<value::table>();
    std::get<value::table>(entry.begin()->second.data)["position"] = space.size() + 1;
    space.merge(entry);
  }
  std::vector<jobs::planned_actor> part{
      stripped(plan[actor], "search", {"evaluations", "csv", "front", "study", "dim", "bounds"},
               {{"space", std::move(space)}})};
  if (const std::optional<std::size_t> server = plan[actor].uses.front()) {
    const settings& given = plan[*server].parameters;
    value::table changes;
    if (plan[*server].type->name == "tasks" && given.has("task")) {
      auto task = given.get<value::table>("task");
      task.erase("timeout");
      task.erase("retries");
      task.erase("gpus");
      changes["task"] = std::move(task);
    }
    part.push_back(stripped(plan[*server], "objective", {}, std::move(changes)));
  }
  return part;
}

}  // namespace troupe::engines
