#pragma once

#include <map>
#include <set>
#include <vector>

#include "actors/job/run/protocol.hpp"
#include "actors/job/run/run_state.hpp"

namespace troupe::jobs {

/// Starts one rank's instances, each once the actors in its `after` are done on all ranks.
class starter {
 public:
  /// Starts those that wait for nothing. `local` has the instances by their positions in the plan.
  starter(run_state& run, const std::map<std::size_t, caf::actor>& local, directory everyone);

  [[nodiscard]] bool all_started() const { return waiting_.empty(); }

  /// The actors that others wait for, and whose instance on this rank is not done.
  [[nodiscard]] std::set<std::size_t> holding_up() const;

  /// Collective. Takes `holding_up` of all ranks together, and starts what it no longer holds up,
  /// after putting the outputs of their predecessors in place.
  void advance(const std::set<std::size_t>& held_up_by);

 private:
  void start(std::size_t actor);

  run_state& run_;
  const std::map<std::size_t, caf::actor>& local_;
  directory everyone_;
  std::set<std::size_t> waiting_;  // On any rank.
};

/// Collective. Puts the outputs of these actors in place. No file is replaced before all of them,
/// on all ranks, are safely on disk.
void commit_outputs(run_state& run, const std::set<std::size_t>& actors);

}  // namespace troupe::jobs
