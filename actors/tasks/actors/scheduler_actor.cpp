// The scheduler as an actor: on its own, as the kind `tasks`, and the client of that kind.
#include <algorithm>
#include <numeric>
#include <set>

#include <caf/send.hpp>

#include <troupe/job_actor.hpp>
#include <troupe/tasks.hpp>

#include "actors/job/run/run_state.hpp"
#include "actors/tasks/actors/member.hpp"
#include "actors/tasks/actors/trials.hpp"
#include "actors/tasks/process/process.hpp"
#include "actors/tasks/stealing/running.hpp"
#include "base/trace/trace.hpp"
#include "cluster/caf/actor_access.hpp"
#include "cluster/transport/transport.hpp"

namespace troupe::stealing {

namespace {

struct trial_results {
  evaluation_batch answers;
  std::vector<std::string> warnings{};

  void serialize(auto& archive) { archive(answers, warnings); }
};

trial_results run_trials(task_context& context, const candidate_batch& candidates) {
  if (is_given_up(context)) {
    const process::outcome end{process::outcome::cause::given_up, process::most_lost_attempts};
    trial_results failures;
    for (const candidate& each : candidates.items)
      failures.answers.items.emplace_back(evaluation::failed_with(describe(end))).number =
          each.number;
    return failures;
  }
  const evaluator& objective = engine::of(context).objective.value();
  trial_results results{{objective(candidates.items, context.cancelled())}};
  if (objective.warnings)
    results.warnings = objective.warnings();
  // An evaluation that the end of the job cut short must not count as a failed one.
  if (context.cancelled())
    results.answers.items.clear();
  return results;
}

const task_type<trial_results(const candidate_batch&)>& trial_task() {
  static const task_type<trial_results(const candidate_batch&)> type{"evaluate", run_trials};
  return type;
}

/// The actor behind a `task_scheduler`. The slot is filled before its first review, which
/// comes once all ranks have their actors.
class plain_scheduler final : public caf::event_based_actor {
 public:
  using slot = std::shared_ptr<std::optional<member>>;

  plain_scheduler(caf::actor_config& config, slot own)
      : event_based_actor{config}, own_{std::move(own)} {}

  const char* name() const override { return "tasks"; }

 private:
  caf::behavior make_behavior() override {
    set_default_handler(caf::skip);
    return {[this](review_atom) {
      member& own = own_->value();
      own.protocol.review();
      become(jobs::serve<peer_handle>(
          [&own](review_atom) { own.protocol.review(); },
          [&own](steal_message& message) { own.protocol.receive(std::move(message)); },
          [&own](const outcome& ended) { own.tasks->complete(ended); },
          [&own](const claim& wanted) { return own.tasks->grant(wanted); },
          [&own](adopt_atom, record& task) { return own.adopt(std::move(task)); }));
    }};
  }

  void on_exit() override { own_.reset(); }

  slot own_;
};

class job_scheduler final : public job_actor {
 public:
  job_scheduler(caf::actor_config& config, const job_context& context)
      : job_actor{config, context},
        run_{*context.run},
        position_{context.actor},
        ranks_{run_.plan[position_].ranks} {}

 private:
  caf::message_handler start() override {
    process::renew_guardian();
    const auto find = [directory = run_.directory, first = run_.plan[position_].instances_before,
                       ranks = ranks_](int number) {
      return caf::actor_cast<peer_handle>(directory.find(first + number, ranks.at(number)));
    };
    own_.emplace(host(), find, static_cast<int>(instance()), ranks_);
    own_->tasks->objective = evaluator_of(parameters(), options().stop);
    attach_functor([this] {
      // A failed job ends some instances late, and theirs may wait for the tasks dropped here.
      if (cancelled())
        spread_stop();
      own_->tasks->stop();
      own_.reset();
      clients_.clear();
      searches_.clear();
    });
    report_counts();
    send(this, review_atom::value);
    return jobs::serve<scheduler_handle>(
        [this](review_atom) {
          own_->protocol.review();
          report_counts_at_rest();
        },
        [this](steal_message& message) {
          if (!message.tasks.empty())
            base::trace::note_steal(&host(), ranks_.at(message.from), message.tasks.size());
          own_->protocol.receive(std::move(message));
          report_counts_at_rest();
        },
        [this](record& task) {
          clients_.emplace(own_->tasks->submit(std::move(task), waiter::client),
                           make_response_promise());
          return caf::delegated<outcome>{};
        },
        [this](const candidate_batch& batch) { queue_trials(batch.items); },
        [this](outcome& ended) {
          if (!own_->tasks->complete(ended))
            return;
          if (const auto search = searches_.extract(ended.ticket))
            answer(search.mapped(), ended);
          else
            clients_.extract(ended.ticket).mapped().deliver(std::move(ended));
        },
        [this](const claim& wanted) { return own_->tasks->grant(wanted); },
        [this](adopt_atom, record& task) { return own_->adopt(std::move(task)); },
        [this](stop_atom) {
          spread_stop();
          own_->tasks->stop();
        });
  }

  void queue_trials(std::span<const candidate> rest) {
    const std::optional<evaluator>& objective = own_->tasks->objective;
    if (!objective)
      parameters().refuse("task", "to evaluate candidates, this actor needs a 'task'");
    const auto search = caf::actor_cast<jobs::evaluation_client>(current_sender());
    while (!rest.empty()) {
      const auto part = rest.first(std::min(rest.size(), objective->batch));
      record task = make_record(trial_task()({{part.begin(), part.end()}}).erased,
                                {.cores = objective->cores, .gpus = objective->gpus}, nullptr);
      searches_.emplace(own_->tasks->submit(std::move(task), waiter::client), search);
      rest = rest.subspan(part.size());
    }
  }

  void answer(const jobs::evaluation_client& search, const outcome& ended) {
    // The rank that ran the task has failed the job.
    if (ended.problem)
      return;
    trial_results results;
    wire::reader in{ended.result.body, ended.result.attachments, nullptr};
    wire::read(in, results);
    for (const std::string& line : results.warnings) {
      if (warned_.insert(line).second)
        warn(line);
    }
    if (!results.answers.items.empty())
      send(search, std::move(results.answers));
  }

  void spread_stop() {
    if (std::exchange(stop_spread_, true))
      return;
    cluster::lost_ranks dead;
    for (const int rank : host().lost_ranks()) {
      if (const auto found = std::ranges::find(ranks_, rank); found != ranks_.end())
        dead.push_back(static_cast<int>(found - ranks_.begin()));
    }
    std::ranges::sort(dead);
    const cluster::rank_tree tree{static_cast<int>(instance()), static_cast<int>(instances()),
                                  dead};
    for (const int neighbour : tree.neighbours())
      caf::anon_send(caf::actor_cast<scheduler_handle>(peer(neighbour)), stop_atom::value);
  }

  /// No instance knows which of its rests is the last.
  void report_counts_at_rest() {
    if (own_->protocol.resting())
      report_counts();
  }

  void report_counts() {
    run_.report_share(position_, "tasks", static_cast<std::int64_t>(own_->tasks->tasks_run()));
    run_.report_share(position_, "steal_messages",
                      static_cast<std::int64_t>(own_->protocol.messages()));
  }

  jobs::run_state& run_;
  std::size_t position_;  // In the plan.
  const std::vector<int>& ranks_;
  std::optional<member> own_;
  std::unordered_map<std::uint64_t, caf::response_promise> clients_;
  std::unordered_map<std::uint64_t, jobs::evaluation_client> searches_;  // Who awaits each trial.
  std::set<std::string> warned_;
  bool stop_spread_ = false;
};

caf::actor spawn_scheduler(caf::actor_system& system, job_context context) {
  const jobs::planned_actor& planned = context.run->plan[context.actor];
  if (planned.parameters.has("task")) {
    if (const named_task task{planned.parameters.at("task")};
        (task.type->name == "command" || task.type->name == "worker") &&
        task.parameters.has("gpus"))
      require_gpus(context.run->host, planned.ranks, process::gpus_of(task.parameters),
                   task.parameters.at("gpus").where);
  }
  return spawner<job_scheduler>(system, std::move(context));
}

/// Reaches the protected members that a client uses on its actor's behalf.
struct on_behalf : job_actor {
  using job_actor::hold;
};

}  // namespace

}  // namespace troupe::stealing

namespace troupe {

struct task_scheduler::parts {
  runtime& host;
  stealing::plain_scheduler::slot own = std::make_shared<std::optional<stealing::member>>();
  caf::actor actor = host.system().spawn<stealing::plain_scheduler>(own);
  int exceptions_at_start = std::uncaught_exceptions();
};

task_scheduler::task_scheduler(runtime& host) : parts_{new parts{host}} {
  const cluster::well_known_actors everyone{host};
  host.agree([&] { everyone.add(0, parts_->actor); });
  const auto find = [everyone](int rank) {
    return caf::actor_cast<stealing::peer_handle>(everyone.find(0, rank));
  };
  std::vector<int> ranks(host.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  parts_->own->emplace(host, find, host.rank(), ranks);
  caf::anon_send(parts_->actor, stealing::review_atom::value);
}

task_scheduler::~task_scheduler() {
  std::optional<failure> unseen;
  if (std::uncaught_exceptions() == parts_->exceptions_at_start) {
    try {
      parts_->host.quiesce();
    } catch (...) {
      unseen = failure::current();
    }
  }
  stealing::engine& tasks = *(*parts_->own)->tasks;
  tasks.stop();
  tasks.join();
  caf::anon_send_exit(parts_->actor, caf::exit_reason::kill);
  // A destructor cannot throw, so the runtime's next collective call does. All ranks have the same.
  if (unseen && parts_->host.rank() == 0)
    parts_->host.fail(*unseen);
}

std::shared_ptr<stealing::future_state> task_scheduler::queue(const stealing::erased_call& call,
                                                              task_options options, bool awaited) {
  return (*parts_->own)->tasks->submit(call, options, false, awaited);
}

task_statistics task_scheduler::finish() {
  parts_->host.quiesce();
  const stealing::member& own = parts_->own->value();
  task_statistics all;
  for (const auto& [tasks, messages] :
       parts_->host.all_gather(std::pair{own.tasks->tasks_run(), own.protocol.messages()})) {
    all.tasks += tasks;
    all.steal_messages += messages;
    all.tasks_by_rank.push_back(tasks);
  }
  return all;
}

task_client::task_client(job_actor& self, const std::vector<caf::actor>& schedulers)
    : self_{&self} {
  if (schedulers.empty())
    throw error{"a task client needs at least one scheduler"};
  const auto local = std::ranges::find_if(
      schedulers, [&](const caf::actor& each) { return each.node() == self.node(); });
  // Of the schedulers on other ranks, only the first cannot die and leave the job running.
  const runtime& host = runtime::of(self.system());
  const auto rank =
      static_cast<std::size_t>(cluster::local_rank::of(host).survives() ? 0 : host.rank());
  scheduler_ = std::make_shared<const caf::actor>(
      local != schedulers.end() ? *local : schedulers[rank % schedulers.size()]);
}

void task_client::queue(const stealing::erased_call& call, task_options options,
                        std::function<void(const stealing::any_value&)> then) const {
  wire::handle_table* handles = cluster::handles_of(self_->system());
  self_
      ->request(
          caf::actor_cast<stealing::scheduler_handle>(*scheduler_), caf::infinite,
          stealing::make_record(call, options, cluster::replayable_handles_of(self_->system())))
      .then([handles, read = call.read_result, then = std::move(then),
             waiting = (self_->*&stealing::on_behalf::hold)()](const stealing::outcome& ended) {
        // The rank that ran the task has failed the job.
        if (ended.problem)
          return;
        wire::reader in{ended.result.body, ended.result.attachments, handles};
        then(read(in));
      });
}

void register_task_kinds() {
  static std::once_flag once;
  std::call_once(once, [] {
    stealing::trial_task();
    stealing::answer_when_given_up("evaluate");
    register_task_kind(stealing::command_task());
    register_task_kind(stealing::worker_task());
    register_kind(
        {.name = "tasks",
         .help = "Runs other actors' tasks and evaluations, and steals them between ranks",
         .parameters = stealing::trial_parameters(),
         .serves = {"tasks", "evaluate"},
         .on = each_rank,
         .checkpoints = true,
         .check = stealing::check_trials,
         .accepts = stealing::check_variables,
         .spawn = stealing::spawn_scheduler});
  });
}

}  // namespace troupe
