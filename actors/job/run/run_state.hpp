#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <set>

#include <caf/actor.hpp>

#include <troupe/atomic_file.hpp>
#include <troupe/checkpoint.hpp>
#include <troupe/runtime.hpp>

#include "actors/job/plan/plan.hpp"
#include "actors/job/report/exhibit.hpp"
#include "actors/job/run/report_set.hpp"
#include "cluster/services/well_known_actors.hpp"

namespace troupe::jobs {

/// An actor's position in the plan, and the number of one of its instances.
using instance_id = std::pair<std::size_t, std::size_t>;

/// The instances on one rank.
using local_instances = std::map<instance_id, caf::actor>;

/// What the runner and the actors of one rank share during one run.
class run_state {
 public:
  run_state(runtime& owner, job_options chosen, std::vector<planned_actor> actors)
      : host{owner}, options{std::move(chosen)}, plan{std::move(actors)}, directory{owner} {}

  runtime& host;
  const job_options options;
  const std::vector<planned_actor> plan;
  const cluster::well_known_actors directory;  ///< All instances, in the order of the plan.

  [[nodiscard]] caf::actor instance_of(std::size_t actor, std::size_t instance) const {
    return directory.find(plan[actor].instances_before + instance, plan[actor].ranks.at(instance));
  }

  [[nodiscard]] std::vector<caf::actor> instances_of(std::size_t actor) const {
    std::vector<caf::actor> all;
    all.reserve(plan[actor].ranks.size());
    while (all.size() < plan[actor].ranks.size())
      all.push_back(instance_of(actor, all.size()));
    return all;
  }

  /// For each actor, the threads of all its ranks. Only a job that serves "evaluate" counts them.
  std::vector<std::uint64_t> threads;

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

  /// A collective call goes on without a rank that has died, so its result may lack that rank's
  /// part. Rank 0 knows of the death by then, and this throws there if the job needed the rank.
  void require_needed_ranks() {
    const std::lock_guard lock{mutex};
    if (fatal_loss)
      fatal_loss->raise();
  }

  /// Reports a field whose value is the sum of what the actor's instances last gave here.
  void report_share(std::size_t actor, const std::string& field, std::int64_t share) {
    const std::lock_guard lock{mutex};
    reports.sums[{actor, field}] = share;
  }

  /// `make` gives an actor's sections of the report when the job has ended, however it did.
  void exhibit(std::size_t actor, std::function<std::vector<report::exhibit>()> make) {
    const std::lock_guard lock{mutex};
    exhibitors[actor] = std::move(make);
  }

  std::mutex mutex;  // Guards the rest.
  report_set reports;
  std::map<std::size_t, std::deque<atomic_file>> outputs;  ///< By actor.
  std::set<const atomic_file*> committed;
  std::set<std::size_t> waiting;        ///< The actors whose instances here have yet to start.
  std::multiset<std::size_t> not_done;  ///< An actor, for each of its instances here.
  std::vector<caf::actor_addr> ticked;
  std::string pending_failure;
  std::optional<failure> fatal_loss;
  std::map<std::size_t, std::function<std::vector<report::exhibit>()>> exhibitors;
};

}  // namespace troupe::jobs
