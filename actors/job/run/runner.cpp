#include <chrono>

#include <caf/blocking_actor.hpp>
#include <caf/send.hpp>
#include <fmt/format.h>

#include <troupe/job_actor.hpp>

#include "actors/job/report/observer.hpp"
#include "actors/job/run/collectives.hpp"
#include "actors/job/run/coordinator.hpp"
#include "cluster/protocol/local_rank.hpp"

namespace troupe {

namespace {

bool names_cuda(const value& reported) {
  const auto* name = std::get_if<std::string>(&reported.data);
  return name != nullptr && *name == "cuda";
}

/// An `observer::relay`. Rank 0 asks for a part only once it is done with the one before.
void relay_parts(runtime& host, std::string own_part,
                 const std::function<void(int, std::string_view)>& take) {
  host.run([&](caf::blocking_actor* self) {
    const cluster::well_known_actors everyone{host};
    host.agree([&] { everyone.add(0, caf::actor_cast<caf::actor>(self)); });
    if (host.rank() != 0) {
      self->receive([&](caf::get_atom) { return std::move(own_part); });
      return;
    }
    take(0, std::exchange(own_part, {}));
    for (int rank = 1; rank < host.size(); ++rank) {
      self->request(everyone.find(0, rank), caf::infinite, caf::get_atom::value)
          .receive([&](const std::string& part) { take(rank, part); },
                   [&](const caf::error& problem) {
                     if (!std::ranges::binary_search(host.lost_ranks(), rank))
                       throw error{describe(problem)};
                     take(rank, {});
                   });
    }
  });
}

/// One rank's side of one run. Every step is collective.
class runner {
 public:
  runner(const job& wanted, runtime& host) : host_{host}, rank_{cluster::local_rank::of(host)} {
    host.agree([&] {
      run_ = std::make_shared<jobs::run_state>(
          host, wanted.options, jobs::make_plan(wanted, host.node_of_rank(), rank_.survives()));
    });
    jobs::require_one_job(host, wanted.to_toml());
    count_threads();
    if (!wanted.options.checkpoint.empty())
      checkpoints_.emplace(*run_);
    if (!wanted.options.trace.empty() || !wanted.options.report.empty())
      observer_.emplace(host, wanted, run_->plan);
  }

  job_result run() {
    start_ = std::chrono::steady_clock::now();
    job_result result;
    std::shared_ptr<void> losses;
    try {
      host_.agree([this] { spawn(); });
      rank_.quiesce_after([&] {
        losses = rank_.on_loss(std::bind_front(&runner::lose, this));
        perform();
      });
      run_->stopping = true;
      std::set<std::size_t> actors;
      for (const auto& [index, actor] : local_)
        actors.insert(index.first);
      jobs::commit_outputs(*run_, actors);
      result = collect();
      losses.reset();
      if (rank_.survives())
        rank_.quiesce_after([this] { run_->require_needed_ranks(); });
    } catch (const error&) {
      losses.reset();
      clean_up(failure::current());
      if (observer_)
        record_failure(failure::current());
      throw;
    }
    stop_actors();
    if (checkpoints_)
      checkpoints_->discard();
    if (observer_)
      observer_->finish(result, std::nullopt, exhibits(),
                        std::bind_front(relay_parts, std::ref(host_)));
    return result;
  }

 private:
  /// Ranks may have different numbers of threads.
  void count_threads() {
    std::vector<std::uint64_t> here;
    bool needed = false;
    for (const jobs::planned_actor& planned : run_->plan) {
      here.push_back(std::ranges::count(planned.ranks, host_.rank()) > 0 ? host_.workers().size()
                                                                         : 0);
      needed |= std::ranges::count(planned.type->serves, "evaluate") > 0;
    }
    if (needed) {
      run_->threads = rank_.all_reduce(here, [](auto& into, const auto& other) {
        std::ranges::transform(into, other, into.begin(), std::plus{});
      });
    }
  }

  void spawn() {
    for (std::size_t actor = 0; actor < run_->plan.size(); ++actor) {
      const jobs::planned_actor& planned = run_->plan[actor];
      for (std::size_t instance = 0; instance < planned.ranks.size(); ++instance) {
        if (planned.ranks[instance] != host_.rank())
          continue;
        run_->waiting.insert(actor);
        run_->not_done.insert(actor);
        const caf::actor made = planned.type->spawn(host_.system(), {run_, actor, instance});
        local_[{actor, instance}] = made;
        run_->directory.add(planned.instances_before + instance, made);
      }
    }
  }

  void lose(int rank) {
    const jobs::planned_actor* needy = jobs::find_dependent(run_->plan, rank);
    if (needy == nullptr)
      return;
    const failure cause{exit_status::failed, fmt::format("{}, which actor '{}' cannot survive",
                                                         rank_.describe_loss(rank), needy->name)};
    {
      const std::lock_guard lock{run_->mutex};
      run_->fatal_loss = cause;
    }
    host_.fail(cause);
  }

  void perform() {
    try {
      jobs::starter order{*run_, local_};
      jobs::coordinator{*run_, order, checkpoints_ ? &*checkpoints_ : nullptr}.watch(local_);
    } catch (const std::exception&) {
      host_.fail(failure::current());
      stop_actors();
    }
  }

  void stop_actors() {
    run_->stopping = true;
    for (const auto& [index, actor] : std::exchange(local_, {}))
      caf::anon_send_exit(actor, caf::exit_reason::kill);
  }

  /// Stops the actors while the failure still stands, so that their ends raise no new one.
  void clean_up(const failure& cause) {
    try {
      rank_.quiesce_after([&] {
        host_.fail(cause);
        stop_actors();
      });
    } catch (const error&) {  // NOLINT(bugprone-empty-catch): the caller rethrows the cause.
    }
    // Actors that hold handles to each other are never destroyed, and would keep these files.
    if (rank_.is_idle())
      run_->outputs.clear();
  }

  /// The job's own failure matters more than one in writing about it.
  void record_failure(const failure& cause) {
    try {
      observer_->finish(collect(), cause, exhibits(),
                        std::bind_front(relay_parts, std::ref(host_)));
    } catch (const error& problem) {
      if (host_.rank() == 0)
        rank_.warn(fmt::format("the trace or report was not written: {}", problem.what()));
    }
  }

  std::vector<report::exhibit> exhibits() {
    const std::lock_guard lock{run_->mutex};
    std::vector<report::exhibit> all;
    for (const auto& [actor, make] : run_->exhibitors)
      std::ranges::move(make(), std::back_inserter(all));
    return all;
  }

  job_result collect() {
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start_;
    std::unique_lock lock{run_->mutex};
    jobs::report_set mine = run_->reports;
    lock.unlock();
    mine.seconds = seconds.count();
    mine.lost_ranks = static_cast<int>(host_.lost_ranks().size());
    mine.used_cuda = std::ranges::any_of(mine.values, [this](const auto& entry) {
      const auto& [actor, field] = entry.first;
      return run_->plan[actor].type->gpu && field == "device" && names_cuda(entry.second.second);
    });
    jobs::report_set all = rank_.all_reduce(mine, std::mem_fn(&jobs::report_set::merge));
    job_result result{.ranks = host_.size(),
                      .seconds = all.seconds,
                      .device = all.used_cuda ? "cuda" : "cpu",
                      .lost_ranks = all.lost_ranks};
    for (const jobs::planned_actor& planned : run_->plan)
      result.actors[planned.name];
    for (auto& [field, first] : all.values)
      result.actors[run_->plan[field.first].name][field.second] = std::move(first.second);
    for (const auto& [field, sum] : all.sums)
      result.actors[run_->plan[field.first].name][field.second] = sum;
    return result;
  }

  runtime& host_;
  cluster::local_rank& rank_;
  std::shared_ptr<jobs::run_state> run_;
  std::optional<jobs::checkpointer> checkpoints_;
  std::optional<report::observer> observer_;
  jobs::local_instances local_;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace

job_result job::run_on(runtime& host) const {
  return runner{*this, host}.run();
}

}  // namespace troupe
