#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include <caf/send.hpp>

#include "actors/job/run/protocol.hpp"
#include "actors/job/run/run_state.hpp"
#include "cluster/protocol/local_rank.hpp"

namespace troupe::jobs {

/// Collective. Puts the outputs of these actors in place. No file is replaced before all of them,
/// on all ranks, are safely on disk.
inline void commit_outputs(run_state& run, const std::set<std::size_t>& actors) {
  std::vector<atomic_file*> files;
  std::unique_lock lock{run.mutex};
  for (const std::size_t actor : actors) {
    for (atomic_file& file : run.outputs[actor]) {
      if (run.committed.insert(&file).second)
        files.push_back(&file);
    }
  }
  lock.unlock();
  for (const auto step : {&atomic_file::sync, &atomic_file::commit}) {
    run.host.agree([&] {
      run.require_needed_ranks();
      cluster::local_rank::of(run.host).call_aside([&] { std::ranges::for_each(files, step); });
    });
  }
}

/// Starts one rank's instances, each once the actors in its `after` are done on all ranks.
class starter {
 public:
  /// Starts those that wait for nothing.
  starter(run_state& run, const local_instances& local) : run_{run}, local_{local} {
    for (std::size_t actor = 0; actor < run.plan.size(); ++actor) {
      if (run.plan[actor].after.empty())
        start(actor);
      else
        waiting_.insert(actor);
    }
  }

  [[nodiscard]] bool all_started() const { return waiting_.empty(); }

  /// The actors that others wait for, and that have an instance on this rank which is not done.
  [[nodiscard]] std::set<std::size_t> holding_up() const {
    std::set<std::size_t> found;
    const std::lock_guard lock{run_.mutex};
    for (const std::size_t later : waiting_) {
      for (const std::size_t earlier : run_.plan[later].after) {
        if (run_.not_done.contains(earlier))
          found.insert(earlier);
      }
    }
    return found;
  }

  /// Collective. Takes `holding_up` of all ranks together, and starts what it no longer holds up,
  /// after putting the outputs of their predecessors in place.
  void advance(const std::set<std::size_t>& held_up_by) {
    std::vector<std::size_t> ready;
    std::set<std::size_t> predecessors;
    for (const std::size_t later : waiting_) {
      const std::vector<std::size_t>& after = run_.plan[later].after;
      if (std::ranges::none_of(after,
                               [&](std::size_t each) { return held_up_by.contains(each); })) {
        ready.push_back(later);
        predecessors.insert(after.begin(), after.end());
      }
    }
    if (!ready.empty())
      commit_outputs(run_, predecessors);
    for (const std::size_t actor : ready) {
      waiting_.erase(actor);
      start(actor);
    }
  }

 private:
  void start(std::size_t actor) {
    {
      const std::lock_guard lock{run_.mutex};
      run_.waiting.erase(actor);
    }
    const auto end = local_.lower_bound({actor + 1, 0});
    const auto first = local_.lower_bound({actor, 0});
    run_.unfinished += std::distance(first, end);
    for (auto each = first; each != end; ++each)
      caf::anon_send(each->second, start_order{});
  }

  run_state& run_;
  const local_instances& local_;
  std::set<std::size_t> waiting_;  // On any rank.
};

}  // namespace troupe::jobs
