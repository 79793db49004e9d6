#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <set>

#include <caf/send.hpp>
#include <fmt/format.h>

#include <troupe/farm.hpp>
#include <troupe/job_actor.hpp>
#include <troupe/tasks.hpp>

#include "actors/farm/actors/attempt_task.hpp"
#include "actors/farm/actors/parameters.hpp"
#include "actors/farm/actors/printer.hpp"
#include "actors/farm/actors/protocol.hpp"
#include "actors/farm/actors/writer_thread.hpp"
#include "actors/farm/commands/command_graph.hpp"
#include "actors/farm/journal/recorder.hpp"
#include "actors/job/plan/ordering.hpp"
#include "actors/job/run/run_state.hpp"
#include "actors/tasks/stealing/running.hpp"
#include "base/core/messages.hpp"
#include "base/files/spool.hpp"
#include "cluster/launch/handshake.hpp"
#include "cluster/protocol/local_rank.hpp"

namespace troupe::farm {

namespace {

using clock = std::chrono::steady_clock;

/// Hands commands to the schedulers, and alone writes the journal, the output and the progress.
class farm_actor : public job_actor {
 public:
  farm_actor(caf::actor_config& config, const job_context& context)
      : job_actor{config, context},
        run_{*context.run},
        is_awaited_{jobs::is_awaited(run_.plan, context.actor)} {}

 private:
  /// A command that is released, and whose output is not yet with the writer thread.
  struct active_command {
    std::array<std::vector<base::spool::piece>, 2> output;
    int failures = 0;
    std::uint32_t attempt = 0;  ///< The latest that is known to have begun, whose output this is.

    [[nodiscard]] bool silent() const { return output[0].empty() && output[1].empty(); }
  };

  caf::message_handler start() override {
    working_ = hold();
    on_pause([this](const hold_token&) { pause(); }, [this] { go_on(); });
    // The journal is all the state. The writer thread's copy of the writer holds the checkpoint
    // back.
    on_save([this](const checkpoint_writer& out) {
      delegate_writing([this, out] { recorder_.sync(); });
    });
    scheduler_.emplace(*this, used("scheduler"));
    offload(priority::high, [this] { load(); }, [this] { begin(); });
    return jobs::serve<farm_handle>(
        [this](starting_atom, std::uint32_t position, std::uint32_t number) {
          const bool may = !paused_ && !halted_ && follow(position, number) != nullptr;
          if (may)
            recorder_.started(position);
          return may;
        },
        [this](output_atom, std::uint32_t position, std::uint32_t number, std::string& output,
               std::string& errors) {
          if (active_command* current = follow(position, number))
            keep(*current, {std::move(output), std::move(errors)});
          return true;
        },
        [this](printed_atom, std::uint32_t position) {
          --printing_;
          recorder_.settled(position, (*graph_)[position].result);
          advance();
        },
        [this](jobs::tick_atom) { tick(); }, [this](closed_atom) { working_.reset(); });
  }

  /// Runs on the pool, before any handler has a reason to touch these members.
  void load() {
    list_ = load_commands(parameters(), cancelled());
    for (const std::string& line : list_.warnings)
      warn(line);
    if (parameters().get<bool>("dry_run"))
      return list_commands();
    const bool redo_failed = parameters().get<bool>("resume_failed");
    const bool resume = redo_failed || parameters().get<bool>("resume") || options().resume;
    std::vector<history> past;
    if (parameters().has("journal")) {
      past = recorder_.open(parameters().get<std::string>("journal"), resume, list_.commands);
    } else if (!options().checkpoint.empty()) {
      past = recorder_.open_in(options().checkpoint, name(), resume, resumed().has_value(),
                               list_.commands);
    }
    for (const std::string& line : recorder_.warnings())
      warn(line);
    if (parameters().has("joblog"))
      log_.emplace(parameters().get<std::string>("joblog"), resume);
    graph_.emplace(list_.commands, past, redo_failed);
  }

  void list_commands() {
    if (is_awaited_)
      parameters().refuse("dry_run", "another actor would start after this dry run");
    std::string text;
    for (const command& each : list_.commands) {
      text += each.run + '\n';
      if (text.size() >= process::piece_size)
        print(std::exchange(text, {}));
    }
    print(text);
    graph_.emplace(list_.commands, std::vector<history>{}, false).halt_waiting();
  }

  void begin() {
    const unsigned threads = host().workers().size();
    if (list_.commands.empty())
      warn("the farm has no commands");
    else if (const unsigned most = std::ranges::max(list_.commands, {}, &command::cores).cores;
             most > threads)
      warn(fmt::format("a command wants {} cores, and gets the {} of one rank", most, threads));
    // Enough that a thief finds a queue worth halving, on every rank.
    window_ = std::max<std::size_t>(256, std::size_t{32} * threads * host().size());
    halt_after_ = parameters().has("halt") ? parameters().get<std::size_t>("halt") : 0;
    retries_ = parameters().get<int>("retries");
    keep_order_ = parameters().get<bool>("keep_order");
    for (std::uint32_t each = 0; each < list_.commands.size(); ++each) {
      if ((*graph_)[each].now == command_graph::state::failed && !(*graph_)[each].resumed) {
        recorder_.settled(each, (*graph_)[each].result);
        write_log(each, (*graph_)[each].result, {});
      }
    }
    began_ = clock::now();
    run_.send_ticks_to(address());
    advance();
  }

  void advance() {
    while (keep_order_ && next_printed_ < list_.commands.size()) {
      const auto held = active_.find(next_printed_);
      const command_graph::state now = (*graph_)[next_printed_].now;
      if (now == command_graph::state::waiting || now == command_graph::state::released)
        break;
      if (held != active_.end())
        print_output(next_printed_);
      ++next_printed_;
    }
    // Counting what is being printed makes a slow reader slow the farm down.
    while (outstanding_ + printing_ < window_) {
      const std::optional<std::uint32_t> next = graph_->release();
      if (!next)
        break;
      ++outstanding_;
      active_[*next];
      try_command(*next);
    }
    if (outstanding_ + printing_ == 0)
      close();
  }

  void try_command(std::uint32_t position) {
    const command& wanted = list_.commands[position];
    const attempt next{caf::actor_cast<farm_handle>(address()),
                       position,
                       active_.at(position).attempt,
                       wanted.run,
                       shell_,
                       wanted.timeout,
                       recorder_.is_open() || halt_after_ > 0};
    scheduler_->submit(attempt_task()(next), {wanted.level, wanted.cores, wanted.gpus},
                       [this, position](const attempt_result& result) {
                         if (result.ran)
                           return conclude(position, *result.ran, result.facts);
                         follow(position, result.facts.number)->attempt = result.facts.number - 1;
                         if (halted_)
                           leave_out(position);
                         else if (paused_)
                           deferred_.push_back(position);
                         else
                           try_command(position);
                       });
  }

  /// Null for a late word of an attempt whose rank has died. A new attempt drops the output of the
  /// one before.
  active_command* follow(std::uint32_t position, std::uint32_t number) {
    const auto found = active_.find(position);
    if (found == active_.end() || number < found->second.attempt)
      return nullptr;
    if (std::exchange(found->second.attempt, number) < number) {
      for (auto& pieces : std::exchange(found->second.output, {})) {
        for (base::spool::piece& each : pieces)
          spool_.take(std::move(each));
      }
    }
    return &found->second;
  }

  void leave_out(std::uint32_t position) {
    --outstanding_;
    active_.erase(position);
    graph_->halt(position);
    advance();
  }

  void halt() {
    halted_ = true;
    graph_->halt_waiting();
    delegate_writing([this] {
      printer_.warn(
          fmt::format("{} failed, so no more start", base::counted(halt_after_, "command")));
    });
  }

  /// Any checkpoint may be the one at which the job stops and cuts off the running commands.
  void pause() {
    paused_ = true;
    recorder_.withdraw_running();
  }

  void go_on() {
    paused_ = false;
    recorder_.restore_running();
    for (const std::uint32_t position : std::exchange(deferred_, {}))
      try_command(position);
  }

  void conclude(std::uint32_t position, const process::process_result& result,
                const attempt_facts& facts) {
    // A batch system may send its signal to the commands too. They then count as cut off.
    if (!result.ended.succeeded() && options().stop != nullptr && *options().stop)
      return;
    for (const std::string& text : result.warnings) {
      if (!warned_.insert(text).second)
        continue;
      delegate_writing(
          [this, line = fmt::format("{}; first seen for: {}", text,
                                    label(list_.commands[position]))] { printer_.warn(line); });
    }
    active_command& current = *follow(position, facts.number);
    keep(current, result.rest);
    const bool again = !result.ended.succeeded() && result.ended.why != outcome::cause::given_up &&
                       !halted_ && current.failures++ < retries_;
    // A result counts only once its output is printed, or a crash could lose that output for good.
    if (!again && current.silent())
      recorder_.settled(position, result.ended);
    else
      recorder_.ended(position, result.ended);
    if (again) {
      const std::string line =
          fmt::format("retry {} of {} after {}: {}", current.failures, retries_,
                      describe(result.ended), label(list_.commands[position]));
      delegate_writing([this, line] { printer_.say(line); });
      return try_command(position);
    }
    --outstanding_;
    ++ran_;
    graph_->settle(position, result.ended);
    write_log(position, result.ended, facts);
    if (!result.ended.succeeded() && ++failed_here_ == halt_after_)
      halt();
    if (current.silent())
      active_.erase(position);
    else if (!keep_order_)
      print_output(position);
    advance();
  }

  void write_log(std::uint32_t position, const outcome& ended, const attempt_facts& facts) {
    if (!log_)
      return;
    delegate_writing([this, &log = *log_, position, ended, facts] {
      const cluster::cluster_layout& layout = cluster::local_rank::of(host()).layout();
      if (ended.why == outcome::cause::given_up)
        log.add_unstarted(position, list_.commands[position], "given up");
      else
        log.add(position, list_.commands[position], ended, facts,
                layout.host_of_node.at(layout.node_of_rank[facts.rank]));
    });
  }

  void keep(active_command& current, process::output_piece piece) {
    for (std::size_t stream = 0; stream < piece.size(); ++stream) {
      if (!piece[stream].empty())
        current.output[stream].push_back(spool_.keep(std::move(piece[stream])));
    }
  }

  void print_output(std::uint32_t position) {
    ++printing_;
    delegate_writing(
        [this, output = std::move(active_.extract(position).mapped().output)]() mutable {
          for (base::spool::piece& each : output[0])
            printer_.print_output(spool_.take(std::move(each)));
          for (base::spool::piece& each : output[1])
            printer_.print_errors(spool_.take(std::move(each)));
        },
        caf::make_message(printed_atom::value, position));
  }

  void tick() {
    if (closing_)
      return;
    if (ticking_.exchange(true))
      return;  // The writer thread is behind, and needs no more of these.
    delegate_writing([this, now = status()] {
      recorder_.sync();
      printer_.show_progress(now);
      ticking_ = false;
    });
  }

  void close() {
    closing_ = true;
    const farm_status now = status();
    report("succeeded", now.counts.succeeded);
    report("failed", now.counts.failed);
    report("skipped", now.counts.skipped);
    report("resumed", now.counts.resumed);
    delegate_writing(
        [this, now] {
          recorder_.sync();
          if (now.counts.failed == 0)
            recorder_.retire();
          for (std::size_t each = 0; log_ && each < list_.commands.size(); ++each) {
            using enum command_graph::state;
            if ((*graph_)[each].now == skipped || (*graph_)[each].now == halted)
              log_->add_unstarted(each, list_.commands[each], "skipped");
          }
          if (printer_.output_unterminated())
            report("unterminated_output", true);
          printer_.conclude(list_, *graph_, now);
          if (const std::size_t failed = now.counts.failed; failed > 0 && is_awaited_) {
            base::fail("{} failed, so no actor starts after '{}'", base::counted(failed, "command"),
                       name());
          }
        },
        caf::make_message(closed_atom::value));
  }

  [[nodiscard]] farm_status status() const {
    const std::chrono::duration<double> elapsed = clock::now() - began_;
    return {graph_->counts(), list_.commands.size(), ran_, elapsed.count()};
  }

  /// Has the writer thread do `work`, and then send this actor `after` unless the job has failed.
  void delegate_writing(std::function<void()> work, caf::message after = {}) {
    ++run_.outside_work;
    writer_.post([this, work = std::move(work), after = std::move(after), weak = address()] {
      try {
        if (!cancelled())
          work();
      } catch (...) {
        host().fail(failure::current());
      }
      // If this is the last handle, the actor ends with it.
      const auto self = caf::actor_cast<caf::actor>(weak);
      if (self && !after.empty() && !cancelled())
        caf::anon_send(self, after);
      --run_.outside_work;
    });
  }

  jobs::run_state& run_;
  const bool is_awaited_;
  const std::string shell_ = process::shell_of(parameters());
  std::set<std::string> warned_;
  command_list list_;
  recorder recorder_;
  std::optional<job_log> log_;
  std::optional<command_graph> graph_;
  std::optional<task_client> scheduler_;
  hold_token working_;
  int retries_ = 0;
  bool keep_order_ = false;
  std::size_t halt_after_ = 0;
  std::size_t failed_here_ = 0;  // In this run.
  bool halted_ = false;

  std::map<std::uint32_t, active_command> active_;
  std::vector<std::uint32_t> deferred_;
  bool paused_ = false;
  base::spool spool_;
  std::size_t window_ = 0;
  std::size_t outstanding_ = 0;
  std::size_t printing_ = 0;
  std::size_t ran_ = 0;
  std::uint32_t next_printed_ = 0;
  clock::time_point began_;
  bool closing_ = false;
  std::atomic<bool> ticking_ = false;

  printer printer_{host(), options().quiet};  // Only the writer thread uses it.
  writer_thread writer_;  // Last, so that it stops before anything else is destroyed.
};

caf::actor spawn_farm(caf::actor_system& system, job_context context) {
  const std::vector<jobs::planned_actor>& plan = context.run->plan;
  const settings& given = plan[context.actor].parameters;
  if (const auto scheduler = plan[context.actor].uses.front();
      scheduler && !given.get<bool>("dry_run")) {
    stealing::require_gpus(context.run->host, plan[*scheduler].ranks, most_gpus(given),
                           given.has("gpus") ? given.at("gpus").where : place{});
  }
  return spawner<farm_actor>(system, std::move(context));
}

}  // namespace

}  // namespace troupe::farm

namespace troupe {

void register_farm_kinds() {
  static std::once_flag once;
  std::call_once(once, [] {
    register_task_kinds();
    farm::attempt_task();
    stealing::answer_when_given_up("farm.command");
    register_kind({.name = "farm",
                   .help = "Runs shell commands across all ranks, with a journal to resume from",
                   .parameters = farm::farm_parameters(),
                   .calls = {{"scheduler", "tasks", "Runs the commands"}},
                   .single = true,
                   .checkpoints = true,
                   .check = farm::check_farm,
                   .spawn = farm::spawn_farm,
                   .other_inputs = farm::value_files});
  });
}

job farm_job() {
  register_farm_kinds();
  job wired;
  wired.add("farm", "farm").uses("scheduler", "scheduler");
  wired.add("scheduler", "tasks", each_rank);
  return wired;
}

}  // namespace troupe
