#pragma once

#include <memory>
#include <vector>

#include "actors/evolve/islands/island_engine.hpp"
#include "actors/job/run/run_state.hpp"
#include "cluster/protocol/local_rank.hpp"

namespace troupe::engines {

/// The ranks for the islands of a search, its own first. They stay together unless the objective is
/// an expression and no rank may die.
inline std::vector<int> ranks_for_islands(const runtime& host, const problem& spec) {
  const bool spreads = !spec.runs_trials() && !cluster::local_rank::of(host).survives();
  std::vector<int> ranks(spreads ? std::min<std::size_t>(spec.options.islands, host.size()) : 1);
  // Evenly apart, so that few islands still reach all nodes.
  for (std::size_t each = 0; each < ranks.size(); ++each)
    ranks[each] = static_cast<int>((host.rank() + each * host.size() / ranks.size()) % host.size());
  return ranks;
}

inline std::unique_ptr<island_engine> spread_islands(caf::event_based_actor* self,
                                                     const jobs::run_state& run, std::size_t actor,
                                                     const problem& spec, search_log& log,
                                                     std::unique_ptr<search::generations> search,
                                                     bool on_gpu,
                                                     const std::function<void()>& ready) {
  const jobs::planned_actor& planned = run.plan[actor];
  island_setup setup{.seed = spec.options.seed};
  for (const parameter& declared : planned.type->parameters) {
    if (planned.parameters.has(declared.name))
      (planned.parameters.given(declared.name) ? setup.given : setup.defaults)[declared.name] =
          planned.parameters.at(declared.name);
  }
  const std::vector<int> ranks = ranks_for_islands(run.host, spec);
  std::vector<device_options> devices(ranks.size(), {.choice = device_choice::cpu});
  for (std::size_t each = 0; on_gpu && each < ranks.size(); ++each)
    devices[each] = jobs::share_gpus(device_choice::cuda, ranks, run.host, each);
  return std::make_unique<island_engine>(self, spec, log, std::move(search), std::move(setup),
                                         ranks, devices, ready);
}

}  // namespace troupe::engines
