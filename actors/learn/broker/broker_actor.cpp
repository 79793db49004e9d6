#include <algorithm>
#include <chrono>
#include <limits>
#include <optional>

#include <fmt/format.h>

#include <troupe/job.hpp>
#include <troupe/job_actor.hpp>
#include <troupe/records.hpp>

#include "actors/job/spec/parameters.hpp"
#include "actors/learn/actors/kinds.hpp"
#include "actors/learn/actors/protocol.hpp"
#include "actors/learn/actors/training_state.hpp"
#include "actors/learn/broker/broker_parameters.hpp"
#include "actors/learn/model/model_table.hpp"
#include "actors/learn/model/readable_model.hpp"
#include "actors/learn/ring/delay_ring.hpp"
#include "actors/learn/ring/shard.hpp"
#include "actors/learn/training/batch_flow.hpp"
#include "actors/learn/training/pass_tracker.hpp"
#include "actors/learn/training/score_keeper.hpp"
#include "actors/learn/training/training_outputs.hpp"

namespace troupe::learn {

namespace {

/// Lets the dealer hand out another block only as earlier ones are scored. Between passes, it saves
/// the model, a range of slots at a time.
class broker_actor : public job_actor {
 public:
  using job_actor::job_actor;

 protected:
  caf::message_handler start() override {
    running_ = hold();
    readers_ = jobs::typed<reader_handle>(sources("examples"));
    // The dealer holds this actor's handle, and a cycle would outlive a failed job.
    attach_functor([this] { readers_.clear(); });
    learners_ = jobs::typed<learner_handle>(used("learner"));
    on_batch<example_batch>("examples", [this](example_batch batch) { accept(std::move(batch)); });
    on_room([this] { allow_blocks(); });
    const auto pause = [this](hold_token token) {
      paused_ = true;
      pause_token_ = std::move(token);
      settle_if_still();
    };
    on_pause(pause, [this] { go_on(); });
    on_save([this](const checkpoint_writer& out) {
      so_far_.elapsed = std::chrono::steady_clock::now() - started_;
      offload(
          writing_,
          [this, out] {
            save_broker(out, so_far_, state());
            save_tables(out, tables_);
          },
          [] {});
    });
    send(learners_.front(), describe_atom::value, wants_raw());
    return jobs::serve<broker_handle>(
        [this](const model_description& model) { on_description(model); },
        [this](const input_description& input) { begin(input); },
        [this](const shard_predictions& partial) { combine(partial); },
        [this](const replica_results& part) { collect(part); },
        [this](pass_end_atom, std::uint64_t blocks) {
          pass_end_ = blocks;
          end_pass_if_scored();
        },
        [this](end_pass_atom, const setting_list& state) { note_state(state); },
        [this](const slot_range& slots) { write_slots(slots); },
        [this](settle_atom) { unsettled_.pop_back(); });
  }

 private:
  // Starting

  void on_description(const model_description& model) {
    if (described_++ == 0) {
      model_ = model;
      settings_ = model_settings::from(model.chosen);
      learners_.resize(std::min<std::size_t>(learners_.size(), model.parts));
      for (const learner_handle& other : std::span{learners_}.subspan(1))
        send(other, describe_atom::value, wants_raw());
    }
    if (described_ < learners_.size())
      return;
    passes_.emplace(pass_rules(parameters(), settings_, model_.training));
    if (is_read("scored"))
      check_scored_port(parameters(), settings_);
    if (settings_.shards > 0) {
      ring_.emplace(settings_, model_.training);
      if (!model_.saved_state.empty())
        ring_->restore(model_.saved_state);
    }
    if (!model_.paths.named.empty())
      names_.emplace(settings_);
    for (const std::string& path : {model_.paths.binary, model_.paths.readable, model_.paths.named})
      check_model_output(parameters(), passes_->chosen(), path);
    outputs_.open(
        {open("predictions", jobs::text_or_empty(parameters(), "predictions")),
         open("raw_predictions", jobs::text_or_empty(parameters(), "raw_predictions")),
         open("final_regressor", model_.paths.binary),
         open("readable_model", model_.paths.readable), open("invert_hash", model_.paths.named)},
        has_passes(), [this](std::string_view text) { print(text); });
    flow_ = {parameters().get<std::size_t>("window") << 20, settings_.kept_scores(wants_raw())};
    tables_ = model_.tables;
    if (const std::optional<checkpoint_reader> in = resumed()) {
      so_far_ = load_progress(*in);
      load_tables(*in, tables_);
    }
    // Only a dealer answers, so a second answer means a second reader.
    for (const reader_handle& reader : readers_)
      send(reader, reading_order{model_.chosen, tables_, has_passes(), names_.has_value(),
                                 so_far_.position});
  }

  [[nodiscard]] training_outputs::output open(const std::string& name,
                                              const std::string& path) const {
    if (path.empty())
      return {};
    check_output(parameters(), name, path, !options().checkpoint.empty());
    return {name, path, path == "-" ? nullptr : &create_output(path)};
  }

  void begin(const input_description& input) {
    if (log_)
      throw input_error{"a learn.broker takes its examples from only one learn.reader"};
    log_.emplace(input.name, model_.training);
    scores_.emplace(settings_, wants("predictions"), wants_raw());
    if (tables_.known)
      scores_->name_labels(tables_.known->labels);
    progress(fmt::format("Reading datafile = {}\n{}", input.name, scores_->heading()));
    started_ = std::chrono::steady_clock::now() - so_far_.elapsed;
    if (const std::optional<checkpoint_reader> in = resumed())
      return offload(
          writing_, [this, in] { load_broker(*in, so_far_, state()); }, [this] { resume_pass(); });
    enter_pass();
  }

  void enter_pass() {
    between_passes_ = false;
    allow_blocks();
    settle_if_still();
  }

  // Checkpoints

  /// The broker rests between two blocks, with all before them learned and scored.
  void settle_if_still() {
    if (!pause_token_ || between_passes_ || !flow_.still())
      return;
    unsettled_.assign(learners_.size(), std::exchange(pause_token_, nullptr));
    for (const learner_handle& learner : learners_)
      send(learner, settle_atom::value);
  }

  void go_on() {
    paused_ = false;
    move_on();
    end_pass_if_scored();
  }

  void resume_pass() {
    if (so_far_.concluded)
      return conclude();
    progress(fmt::format("Resuming pass {} after {} examples\n", passes_->finished() + 1,
                         passes_->examples()));
    enter_pass();
  }

  [[nodiscard]] broker_state state() {
    return {passes_, ring_, log_, scores_, names_, outputs_.files()};
  }

  // Ordering

  void allow_blocks() {
    if (flow_.allowed() > allowed_ && has_room()) {
      allowed_ = flow_.allowed();
      send(dealer(), allow_atom::value, allowed_);
    }
  }

  void accept(example_batch batch) {
    flow_.accept(std::move(batch));
    move_on();
    allow_blocks();
  }

  void move_on() {
    for (;;) {
      while (example_batch* const batch = paused_ ? nullptr : flow_.launch())
        feed(*batch);
      if (const std::optional<batch_results> results =
              ring_ ? ring_->take_finished() : std::nullopt)
        flow_.collect(flow_.oldest(), 0, *results);
      auto finished = flow_.take_finished();
      if (!finished)
        return;
      score(std::move(finished->first), std::move(finished->second));
    }
  }

  void feed(example_batch& batch) {
    const std::uint64_t first = passes_->admit(batch);
    so_far_.position.pass(batch);
    if (ring_) {
      ring_->add(batch);
      for (const learner_handle& learner : learners_)
        send(learner, batch);
    } else if (model_.parts == 1) {
      send(learners_.front(), learn_atom::value, std::uint32_t{0}, batch);
    } else {
      for (auto& [replica, share] : flow_.share_out(first, model_.parts))
        send(learner_of(replica), learn_atom::value, replica, std::move(share));
    }
  }

  void combine(const shard_predictions& partial) {
    if (const std::optional<ring_feedback> feedback = ring_->add(partial))
      for (const learner_handle& learner : learners_)
        send(learner, *feedback);
    move_on();
  }

  void collect(const replica_results& part) {
    flow_.collect(part.block, part.replica, part.results);
    move_on();
  }

  // Scoring

  void score(example_batch batch, batch_results results) {
    const bool first_pass = passes_->finished() == 0;
    offload(
        writing_,
        [this, first_pass, wanted = is_read("scored"), batch = std::move(batch),
         results = std::move(results)] {
          for (const std::string& warning : log_->add(batch.notes))
            warn(warning);
          note_schema(batch.notes.table.schema);
          if (names_ && first_pass)
            names_->add(batch);
          const report_text text = scores_->add(batch, results);
          if (!text.progress.empty())
            progress(text.progress);
          plot_loss();
          outputs_.add_predictions(text);
          return wanted ? std::optional{scored_examples(batch, results, so_far_.listed)}
                        : std::nullopt;
        },
        [this](std::optional<scored_items> items) {
          if (items)
            emit("scored", std::move(*items));
          flow_.count_scored();
          allow_blocks();
          end_pass_if_scored();
          settle_if_still();
        });
  }

  /// A batch from the cache brings the schema of its own time again.
  void note_schema(const std::optional<table_schema>& found) {
    if (found && (!tables_.known || found->revision() > tables_.known->revision())) {
      tables_.known = found;
      scores_->name_labels(found->labels);
    }
  }

  void begin_model() {
    const model_settings kept =
        tables_.known ? with_groups_left(settings_, tables_.selection, *tables_.known) : settings_;
    outputs_.begin_model(kept.list(), state_, tables_.known, names_);
  }

  void plot_loss() const {
    if (const std::optional<double> loss = scores_->average_loss())
      plot("examples", static_cast<double>(scores_->labelled()), "average loss", *loss);
  }

  // Between passes

  void end_pass_if_scored() {
    if (flow_.scored() != pass_end_ || paused_)
      return;
    between_passes_ = true;
    pass_end_.reset();
    if (model_.training && scores_->labelled() == 0)
      throw log_->no_label_error();
    const auto decay = parameters().get<double>("decay_learning_rate");
    state_.clear();
    if (ring_) {
      ring_->end_pass(decay);
      state_ = ring_->saved_state();
    }
    parts_awaited_ = model_.parts;
    for (const learner_handle& learner : learners_)
      send(learner, end_pass_atom::value, decay);
  }

  void note_state(const setting_list& share) {
    state_.insert(share.begin(), share.end());
    if (--parts_awaited_ > 0)
      return;
    const std::optional<double> holdout_loss = scores_->end_pass();
    const std::uint64_t period = passes_->chosen().holdout_period;
    if (period > 0 && !holdout_loss && passes_->finished() == 0)
      warn(
          fmt::format("{}: too few examples for a holdout, which takes one labelled example in {}; "
                      "the loss shown is the training loss",
                      log_->name(), period));
    verdict_ = passes_->end_pass(holdout_loss);
    if (verdict_.keep_model && model_.paths.any())
      offload(writing_, [this] { begin_model(); }, [this] { ask_for_slots(0); });
    else
      continue_or_conclude();
  }

  void ask_for_slots(std::uint64_t first) {
    // Merged replicas are all alike, so the first stands for them.
    std::uint32_t part = 0;
    while (ring_ && first_slot_of(settings_, part + 1) <= first)
      ++part;
    send(learner_of(part), slots_atom::value, part, first);
  }

  void write_slots(const slot_range& slots) {
    const bool last = slots.end == std::uint64_t{1} << settings_.bits;
    offload(
        writing_,
        [this, used = slots.used, last]() mutable {
          outputs_.add_slots(used);
          if (last)
            outputs_.finish_model();
        },
        [this, last, end = slots.end] {
          if (!last)
            return ask_for_slots(end);
          continue_or_conclude();
        });
  }

  void continue_or_conclude() {
    if (!verdict_.go_on)
      return conclude();
    log_->rewind();
    outputs_.restart_predictions();
    so_far_.position = {};
    send(dealer(), rewind_atom::value);
    enter_pass();
  }

  void conclude() {
    so_far_.concluded = true;
    between_passes_ = false;
    settle_if_still();
    send(dealer(), finish_atom::value);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - started_;
    progress(scores_->summary(*log_, elapsed.count()));
    if (log_->skipped() > 0)
      warn(log_->skipped_warning());
    if (scores_->diverged() > 0)
      warn(
          fmt::format("the weights overflowed, so {} predictions were NaN and count as 0; train "
                      "with a lower learning_rate",
                      scores_->diverged()));
    plot_loss();
    report("examples", scores_->examples());
    report("average_loss",
           scores_->average_loss().value_or(std::numeric_limits<double>::quiet_NaN()));
    report("passes", passes_->finished());
    report("skipped_lines", log_->skipped());
    running_.reset();
  }

  [[nodiscard]] bool wants(std::string_view output) const {
    return !jobs::text_or_empty(parameters(), output).empty();
  }
  [[nodiscard]] bool wants_raw() const { return wants("raw_predictions"); }
  [[nodiscard]] bool has_passes() const { return parameters().get<std::uint64_t>("passes") > 1; }
  [[nodiscard]] const reader_handle& dealer() const { return readers_.front(); }
  [[nodiscard]] const learner_handle& learner_of(std::uint32_t part) const {
    return learners_[part % learners_.size()];
  }

  hold_token running_;
  std::vector<reader_handle> readers_;
  std::vector<learner_handle>
      learners_;  // Those with parts, once the first has described the model.
  std::size_t described_ = 0;
  model_description model_;
  model_settings settings_;
  std::chrono::steady_clock::time_point started_;

  batch_flow flow_;
  std::optional<delay_ring> ring_;
  std::uint64_t allowed_ = 0;

  std::optional<pass_tracker> passes_;
  std::optional<std::uint64_t> pass_end_;
  std::uint32_t parts_awaited_ = 0;
  setting_list state_;
  pass_tracker::verdict verdict_;

  training_progress so_far_;
  bool between_passes_ = true;  // Or before the first.
  bool paused_ = false;
  hold_token pause_token_;
  std::vector<hold_token> unsettled_;  // One for each learner that has yet to answer.

  // While it has work, only the strand touches these.
  strand writing_{runtime::of(system()).workers()};
  std::optional<input_log> log_;
  std::optional<score_keeper> scores_;
  std::optional<name_book> names_;
  formats::table_expectations tables_;
  training_outputs outputs_;
};

}  // namespace

kind broker_kind() {
  return {
      .name = "learn.broker",
      .help =
          "Takes examples to a learner in file order, combines its shards' predictions, and scores "
          "them",
      .parameters = broker_parameters(),
      .inputs = {examples_port()},
      .outputs = {scored_port("scored", "Each example's prediction, before --link and --binary")},
      .calls = {{"learner", learner_protocol, "The model that predicts and learns"}},
      .single = true,
      .checkpoints = true,
      .check = check_broker_parameters,
      .spawn = spawner<broker_actor>,
  };
}

}  // namespace troupe::learn
