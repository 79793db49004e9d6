#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <set>

#include <caf/actor.hpp>

#include <troupe/atomic_file.hpp>
#include <troupe/checkpoint.hpp>
#include <troupe/runtime.hpp>

#include "actors/job/plan/plan.hpp"
#include "actors/job/run/report_set.hpp"
#include "cluster/services/well_known_actors.hpp"

namespace troupe::jobs {

/// What the runner and the actors of one rank share during one run.
class run_state {
 public:
  run_state(runtime& owner, job_options chosen, std::vector<planned_actor> actors)
      : host{owner}, options{std::move(chosen)}, plan{std::move(actors)}, directory{owner} {}

  runtime& host;
  const job_options options;
  const std::vector<planned_actor> plan;
  const cluster::well_known_actors directory;  ///< The instances, by their actors' positions.

  [[nodiscard]] caf::actor instance_of(std::size_t actor, std::size_t instance) const {
    return directory.find(actor, plan[actor].ranks.at(instance));
  }

  [[nodiscard]] std::vector<caf::actor> instances_of(std::size_t actor) const {
    std::vector<caf::actor> all;
    all.reserve(plan[actor].ranks.size());
    for (const int rank : plan[actor].ranks)
      all.push_back(directory.find(actor, rank));
    return all;
  }

  std::atomic<std::size_t> unfinished{0};  ///< Instances that have started and are not done.
  std::atomic<bool> stopping{false};  ///< An actor that exits before this is set fails the job.

  std::vector<checkpoint_reader> resumed;  ///< For each actor, or empty.
  std::atomic<std::size_t> awaited{0};     ///< Instances that have yet to do a checkpoint's step.
  std::atomic<bool> closing{false};        ///< Some instance's inputs have all ended.

  /// Work on an actor's own thread. The job is not stuck while there is any.
  std::atomic<std::size_t> outside_work{0};

  /// Has the actor sent `tick_atom` a few times a second, for its progress. A timer of its own
  /// would keep a stuck job from being noticed, whereas these pause while nothing else happens.
  void send_ticks_to(caf::actor_addr actor) {
    const std::lock_guard lock{mutex};
    ticked.push_back(std::move(actor));
  }

  /// Fails the job for this cause, after a checkpoint if it takes any.
  void fail_after_checkpoint(std::string cause) {
    const std::lock_guard lock{mutex};
    pending_failure = std::move(cause);
  }

  /// Reports a field whose value is the sum of what the actor's instances last gave here.
  void report_share(std::size_t actor, const std::string& field, std::int64_t share) {
    const std::lock_guard lock{mutex};
    reports.sums[{actor, field}] = share;
  }

  std::mutex mutex;  // Guards the rest.
  report_set reports;
  std::map<std::size_t, std::deque<atomic_file>> outputs;  ///< By actor.
  std::set<const atomic_file*> committed;
  std::set<std::size_t> waiting;  ///< The actors whose instance here has yet to start.
  std::set<std::size_t> done;     ///< Those whose instance here is done.
  std::vector<caf::actor_addr> ticked;
  std::string pending_failure;
};

}  // namespace troupe::jobs
