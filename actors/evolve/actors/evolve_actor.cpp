#include <algorithm>
#include <mutex>
#include <optional>

#include <fmt/format.h>

#include <troupe/evolve.hpp>
#include <troupe/job_actor.hpp>
#include <troupe/records.hpp>

#include "actors/evolve/actors/protocol.hpp"
#include "actors/evolve/engines/host_engine.hpp"
#include "actors/evolve/engines/status_text.hpp"
#include "actors/evolve/islands/spreading.hpp"
#include "actors/evolve/trials/trial_search.hpp"
#include "actors/job/run/run_state.hpp"
#include "actors/job/run/status_line.hpp"
#include "base/core/messages.hpp"

namespace troupe::engines {

namespace {

using namespace std::chrono_literals;

constexpr auto slice_length = 25ms;
constexpr auto handler_length = 2ms;  // Free slots wait this long for their new points.

/// Drives a search, and alone writes its outputs and its progress.
///
/// An expression runs on the pool, in slices. With another actor as the objective, the handlers do
/// all the work: evaluations may fill the pool for hours, and a checkpoint must not wait for them.
class evolve_actor : public job_actor {
 public:
  evolve_actor(caf::actor_config& config, const job_context& context)
      : job_actor{config, context}, run_{*context.run}, position_{context.actor} {}

 private:
  caf::message_handler start() override {
    evaluators_ = jobs::typed<jobs::evaluation_server>(used("evaluate"));
    working_ = hold();
    problem_ = std::make_unique<problem>(parameters(), seed());
    if (problem_->runs_trials() && device().choice == device_choice::cuda) {
      parameters().refuse(
          "device", evaluators_.empty()
                        ? "'async', 'study' and 'warm_start' run on the CPU; use 'auto' or 'cpu'"
                        : "only an expression can run on a GPU; use 'auto' or 'cpu'");
    }
    log_ = std::make_unique<search_log>(*problem_, parameters().has("csv"), is_read("scored"));
    if (parameters().has("csv") && parameters().get<std::string>("csv") != "-")
      csv_ = &create_output(parameters().get<std::string>("csv"));
    if (parameters().has("front"))
      front_ = &create_output(parameters().get<std::string>("front"));
    on_room([this] { advance(); });
    on_pause(
        [this](hold_token resting) {
          paused_ = true;
          pausing_ = std::move(resting);
          advance();
        },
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
          if (evaluators_.empty())
            throw error{"it got evaluations without asking"};
          for (const evaluation& each : answers.items)
            trials_->engine().accept(each);
          advance();
        },
        [this](next_atom) {
          next_sent_ = false;
          advance();
        },
        [this](jobs::tick_atom) { tick(); });
  }

  void set_up(const std::optional<checkpoint_reader>& saved) {
    choose_device(saved);
    if (problem_->runs_trials()) {
      engine_ = &trials_.emplace(*problem_, *log_, run_, position_).engine();
    } else {
      if (on_gpu_ && can_stay_on_gpu(*problem_))
        try_gpu_engine(saved.has_value());
      if (!own_engine_) {
        own_engine_ = std::make_unique<host_engine>(
            *problem_, *log_, host().workers(), on_gpu_ ? std::optional{device()} : std::nullopt);
        may_spread_ = ranks_for_islands(host(), *problem_).size() > 1;
      }
      engine_ = own_engine_.get();
    }
    if (saved)
      engine_->load(*saved);
    // A search that is replayed writes all its rows again.
    if (!saved || problem_->needs_trials())
      write_csv(log_->header() + ",violation,failure\n");
    else if (csv_ != nullptr)
      saved->load_output("csv", *csv_);
    progress(opening_line(*problem_, engine_->algorithm(),
                          !evaluators_.empty() ? "on " + base::counted(evaluators_.size(), "rank")
                          : on_gpu_            ? "on a GPU"
                                               : "on the CPU"));
    if (trials_)
      progress(trials_->history_line());
  }

  void try_gpu_engine(bool resuming) {
    try {
      own_engine_ = gpu_engine(*problem_, *log_, device());
    } catch (const error& problem) {
      if (resuming || device().choice != device_choice::automatic)
        throw;
      on_gpu_ = false;
      warn(fmt::format("'{}' runs on the CPU, because the GPU cannot be used: {}", name(),
                       problem.what()));
    }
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
    if (pausing_ && !busy_)
      come_to_rest();
    if (busy_ || paused_ || !working_ || !has_room() || cancelled())
      return;
    if (!evaluators_.empty())
      drive_evaluators();
    else if (engine_->ended())
      finish();
    else if (islands_)
      step_islands();
    else if (!may_spread_)
      work_aside([this] { engine_->run_until(clock::now() + slice_length); });
    else if (!try_to_spread())
      work_aside([this] { engine_->run_until(clock::now()); });
  }

  void come_to_rest() {
    if (!islands_)
      return pausing_.reset();
    busy_ = true;
    islands_->gather([this] {
      busy_ = false;
      pausing_.reset();
    });
  }

  /// The islands can part once the starting points are evaluated, between two generations.
  bool try_to_spread() {
    if (log_->status().evaluations < problem_->options.starts.size())
      return false;
    auto search = static_cast<const host_engine*>(engine_)->copy_search();
    if (!search)
      return false;
    may_spread_ = false;
    if (!search->is_separable())
      return false;
    busy_ = true;
    progress(
        fmt::format("The islands run on {} ranks\n", ranks_for_islands(host(), *problem_).size()));
    islands_ =
        spread_islands(this, run_, position_, *problem_, *log_, std::move(search), on_gpu_, [this] {
          busy_ = false;
          advance();
        });
    return true;
  }

  void step_islands() {
    busy_ = true;
    islands_->step([this] {
      if (log_->lists_points())
        return work_aside([this] { islands_->replay(); });
      // It is quicker than a trip to the pool, and the islands wait for it.
      islands_->replay();
      busy_ = false;
      publish(take_items());
      advance();
    });
  }

  void drive_evaluators() {
    trial_engine& engine = trials_->engine();
    if (!engine.breakdown().empty()) {
      status_.clear();
      return run_.fail_after_checkpoint(fmt::format("actor '{}': {}", name(), engine.breakdown()));
    }
    engine.run_until(clock::now() + handler_length);
    publish(take_items());
    if (engine.ended())
      return finish();
    if (candidate_batch batch{engine.take_candidates()}; !batch.items.empty())
      send(nearest_evaluator(), std::move(batch));
    if (engine.has_work() && !std::exchange(next_sent_, true))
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
    if (!items.ids.empty() || (engine_->ended() && items.position == 0)) {
      items.header = log_->header();
      emit("scored", std::move(items));
    }
    if (!log_->first_failure().empty() && !std::exchange(failure_shown_, true)) {
      status_.clear();
      warn(log_->first_failure() + "; failed evaluations rank worst");
    }
    show_warnings();
    if (evaluators_.empty())
      line_ = progress_line(*problem_, engine_->status(), log_->seconds());
    plot_news();
  }

  void show_warnings() {
    for (const std::string& line :
         trials_ ? trials_->take_warnings() : std::vector<std::string>{}) {
      status_.clear();
      warn(line);
    }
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
    if (islands_)
      islands_->save(out);
    else
      engine_->save(out);
    if (csv_ != nullptr && !problem_->needs_trials())
      out.save_output("csv", *csv_);
  }

  void tick() {
    if (!working_)
      return;
    if (!evaluators_.empty())
      line_ = progress_line(*problem_, engine_->status(), log_->seconds());
    if (!line_.empty())
      status_.show(line_, std::chrono::duration<double>{clock::now() - began_}.count());
  }

  void finish() {
    status_.clear();
    value::table fields = log_->reports();
    if (trials_)
      fields.merge(trials_->conclude());
    show_warnings();
    if (front_ != nullptr)
      front_->write(log_->header() + '\n' + trials_->table().front_rows());
    for (auto& [field, content] : fields)
      report(field, std::move(content));
    report("algorithm", std::string{engine_->algorithm()});
    report("device", on_gpu_ ? "cuda" : "cpu");
    if (log_->status().best.violation > 0)
      warn("no evaluated point meets the constraints");
    if (parameters().get<bool>("summary")) {
      const std::string text =
          result_text() + closing_line(*problem_, log_->status(),
                                       trials_ ? trials_->engine().pruned() : 0,
                                       log_->stopped_by());
      // A CSV on standard output has it to itself.
      if (parameters().has("csv") && csv_ == nullptr)
        progress(text);
      else
        print(text);
    }
    working_.reset();
  }

  [[nodiscard]] std::string result_text() const {
    if (problem_->objectives == 1)
      return best_text(*problem_, log_->status().best);
    const trial_table& table = trials_->table();
    const std::string size =
        fmt::format("a front of {}\n", base::counted(table.front_size(), "point"));
    return front_ != nullptr ? size : size + log_->header() + '\n' + table.front_rows();
  }

  jobs::run_state& run_;
  const std::size_t position_;  ///< In the plan.
  std::unique_ptr<problem> problem_;
  std::unique_ptr<search_log> log_;
  std::optional<trial_search> trials_;
  std::unique_ptr<search_engine> own_engine_;
  search_engine* engine_ = nullptr;         ///< That of one of these two.
  std::unique_ptr<island_engine> islands_;  ///< Takes over from a `host_engine`, in the same log.
  std::vector<jobs::evaluation_server> evaluators_;
  atomic_file* csv_ = nullptr;
  atomic_file* front_ = nullptr;
  hold_token working_;
  hold_token pausing_;
  bool may_spread_ = false;
  std::uint64_t plotted_ = 0;  ///< The evaluations at the last point of the curve.
  bool on_gpu_ = false;
  bool busy_ = false;
  bool paused_ = false;
  bool next_sent_ = false;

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
    engines::register_islands_actor();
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
