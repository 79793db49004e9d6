#include <algorithm>
#include <limits>
#include <mutex>
#include <optional>

#include <fmt/format.h>

#include <troupe/evolve.hpp>
#include <troupe/job_actor.hpp>
#include <troupe/records.hpp>

#include "actors/evolve/actors/protocol.hpp"
#include "actors/evolve/engines/host_engine.hpp"
#include "actors/evolve/engines/status_text.hpp"
#include "actors/job/run/run_state.hpp"
#include "actors/job/run/status_line.hpp"
#include "base/core/messages.hpp"

namespace troupe::engines {

namespace {

using namespace std::chrono_literals;

constexpr auto slice_length = 25ms;

/// Drives a search, and alone writes its outputs and its progress.
///
/// An expression runs on the pool, in slices. With another actor as the objective, the handlers do
/// all the work: evaluations may fill the pool for hours, and a checkpoint must not wait for them.
class evolve_actor : public job_actor {
 public:
  evolve_actor(caf::actor_config& config, const job_context& context)
      : job_actor{config, context}, run_{*context.run} {}

 private:
  caf::message_handler start() override {
    evaluators_ = jobs::typed<jobs::evaluation_server>(used("evaluate"));
    if (!evaluators_.empty() && device().choice == device_choice::cuda)
      parameters().refuse("device", "only an expression can run on a GPU; use 'auto' or 'cpu'");
    working_ = hold();
    problem_ = std::make_unique<problem>(parameters(), seed());
    log_ = std::make_unique<search_log>(*problem_, parameters().has("csv"), is_read("scored"));
    if (parameters().has("csv") && parameters().get<std::string>("csv") != "-")
      csv_ = &create_output(parameters().get<std::string>("csv"));
    on_room([this] { advance(); });
    on_pause([this](const hold_token&) { paused_ = true; },
             [this] {
               paused_ = false;
               advance();
             });
    on_save([this](const checkpoint_writer& out) { save(out); });
    if (evaluators_.empty()) {
      work_aside([this, saved = resumed()] { set_up(saved); });
    } else {
      set_up(resumed());
      send(this, next_atom::value);
    }
    if (!options().quiet)
      run_.send_ticks_to(address());
    return jobs::serve<search_handle>(
        [this](const evaluation_batch& answers) {
          if (remote_ == nullptr)
            throw error{"it got evaluations without asking"};
          for (const evaluation& each : answers.items)
            remote_->accept(each);
          advance();
        },
        [this](next_atom) { advance(); }, [this](jobs::tick_atom) { tick(); });
  }

  void set_up(const std::optional<checkpoint_reader>& saved) {
    choose_device(saved);
    if (on_gpu_ && can_stay_on_gpu(*problem_)) {
      engine_ = gpu_engine(*problem_, *log_, device());
    } else {
      auto made = std::make_unique<host_engine>(*problem_, *log_, host().workers(),
                                                on_gpu_ ? std::optional{device()} : std::nullopt);
      if (!evaluators_.empty())
        remote_ = made.get();
      if (!options().checkpoint.empty())
        made->keep_fallback();
      engine_ = std::move(made);
    }
    if (saved) {
      log_->load(*saved);
      engine_->load(*saved);
      if (csv_ != nullptr)
        saved->load_output("csv", *csv_);
    } else {
      write_csv(log_->header() + ",violation,failure\n");
    }
    progress(opening_line(*problem_, engine_->algorithm(),
                          remote_ != nullptr ? "on " + base::counted(evaluators_.size(), "rank")
                          : on_gpu_          ? "on a GPU"
                                             : "on the CPU"));
  }

  /// The device changes the answer, so a search stays on the one where it began.
  void choose_device(const std::optional<checkpoint_reader>& saved) {
    const device_choice choice = device().choice;
    const bool asked = choice == device_choice::cuda;
    if (!saved) {
      on_gpu_ = asked || (choice == device_choice::automatic && prefers_gpu(*problem_));
      return;
    }
    saved->load("on_gpu", on_gpu_);
    if (choice != device_choice::automatic && asked != on_gpu_) {
      base::refuse({options().checkpoint}, "cannot resume, because the search began on device '{}'",
                   on_gpu_ ? "cuda" : "cpu");
    }
  }

  /// The log and the engine belong to `work` until it has finished.
  template <class Work>
  void work_aside(const Work& work) {
    busy_ = true;
    offload(
        priority::normal,
        [this, work] {
          work();
          return take_items();
        },
        [this](scored_items items) {
          busy_ = false;
          publish(std::move(items));
          advance();
        });
  }

  void advance() {
    if (busy_ || paused_ || !working_ || !has_room())
      return;
    if (remote_ != nullptr)
      drive_evaluators();
    else if (log_->ended())
      finish();
    else
      work_aside([this] { engine_->run_until(clock::now() + slice_length); });
  }

  void drive_evaluators() {
    if (!remote_->breakdown().empty()) {
      status_.clear();
      return run_.fail_after_checkpoint(
          fmt::format("actor '{}': {}", name(), remote_->breakdown()));
    }
    if (log_->has_rows())
      publish(take_items());
    if (log_->ended() && !remote_->needs_probe())
      return finish();
    if (remote_->conclude()) {
      publish(take_items());
      if (log_->ended() || !has_room()) {
        send(this, next_atom::value);
        return;
      }
    }
    // What has been sent cannot be called back, so a search with a wall time sends little ahead.
    const std::size_t most = problem_->wall_time ? 2 * evaluators_.size() * host().workers().size()
                                                 : std::numeric_limits<std::size_t>::max();
    candidate_batch batch{remote_->propose(most)};
    if (!batch.items.empty())
      send(nearest_evaluator(), std::move(batch));
    else if (remote_->is_idle())
      send(this, next_atom::value);
  }

  [[nodiscard]] const jobs::evaluation_server& nearest_evaluator() const {
    const auto here = std::ranges::find_if(
        evaluators_, [this](const auto& each) { return each.node() == node(); });
    return here != evaluators_.end() ? *here : evaluators_.front();
  }

  scored_items take_items() {
    pending_rows rows = log_->take_rows();
    write_csv(rows.csv);
    return {.position = rows.position,
            .scores = std::move(rows.scores),
            .ids = std::move(rows.ids),
            .fields = std::move(rows.fields)};
  }

  void write_csv(std::string_view text) const {
    if (csv_ != nullptr)
      csv_->write(text);
    else if (parameters().has("csv") && !text.empty())
      print(text);
  }

  void publish(scored_items items) {
    // Even a stream without items has a header.
    if (!items.ids.empty() || (log_->ended() && items.position == 0)) {
      items.header = log_->header();
      emit("scored", std::move(items));
    }
    if (!log_->first_failure().empty() && !std::exchange(failure_shown_, true)) {
      status_.clear();
      warn(log_->first_failure() + "; failed evaluations rank worst");
    }
    if (remote_ == nullptr)
      line_ = progress_line(*problem_, engine_->status(), log_->seconds());
    plot_news();
  }

  void plot_news() {
    const auto [evaluations, values] = log_->history();
    for (std::size_t at = 0; at < values.size(); ++at) {
      if (evaluations[at] > plotted_) {
        plotted_ = evaluations[at];
        plot("evaluations", static_cast<double>(plotted_), "best value", values[at]);
      }
    }
  }

  void save(const checkpoint_writer& out) {
    out.save("on_gpu", on_gpu_);
    (remote_ != nullptr ? remote_->saved_log() : *log_).save(out);
    engine_->save(out);
    if (csv_ != nullptr)
      out.save_output("csv", *csv_);
  }

  void tick() {
    if (!working_)
      return;
    if (remote_ != nullptr)
      line_ = progress_line(*problem_, remote_->status(), log_->seconds());
    if (!line_.empty())
      status_.show(line_, std::chrono::duration<double>{clock::now() - began_}.count());
  }

  void finish() {
    status_.clear();
    for (auto& [field, content] : log_->reports())
      report(field, std::move(content));
    report("algorithm", std::string{engine_->algorithm()});
    report("device", on_gpu_ ? "cuda" : "cpu");
    if (log_->status().best.violation > 0)
      warn("no evaluated point meets the constraints");
    if (parameters().get<bool>("summary")) {
      const std::string text = summary_text(*problem_, log_->status(), log_->stopped_by());
      // A CSV on standard output has it to itself.
      if (parameters().has("csv") && csv_ == nullptr)
        progress(text);
      else
        print(text);
    }
    working_.reset();
  }

  jobs::run_state& run_;
  std::unique_ptr<problem> problem_;
  std::unique_ptr<search_log> log_;
  std::unique_ptr<search_engine> engine_;
  host_engine* remote_ = nullptr;  ///< The engine, if `evaluators_` are the objective.
  std::vector<jobs::evaluation_server> evaluators_;
  atomic_file* csv_ = nullptr;
  hold_token working_;
  std::uint64_t plotted_ = 0;  ///< The evaluations at the last point of the curve.
  bool on_gpu_ = false;
  bool busy_ = false;
  bool paused_ = false;

  jobs::status_line status_{[this](const std::string& text) { progress(text); }};
  const clock::time_point began_ = clock::now();
  std::string line_;
  bool failure_shown_ = false;
};

std::vector<variable> proposed_variables(const settings& given) {
  return read_space(given).variables;
}

}  // namespace

}  // namespace troupe::engines

namespace troupe {

void register_evolution_kinds() {
  static std::once_flag once;
  std::call_once(once, [] {
    register_kind(
        {.name = "evolve",
         .help = "Searches for the parameters that minimize or maximize an objective",
         .parameters = engines::evolve_parameters(),
         .outputs = {scored_port("scored", "Each evaluation that succeeds and is feasible")},
         .calls = {{"evaluate", "evaluate", "The objective, unless that is 'expr'", true,
                    engines::proposed_variables}},
         .single = true,
         .gpu = true,
         .checkpoints = true,
         .check = engines::check_evolve,
         .spawn = spawner<engines::evolve_actor>});
  });
}

}  // namespace troupe
