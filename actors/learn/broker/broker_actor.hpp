#pragma once

#include <chrono>
#include <optional>

#include <troupe/job_actor.hpp>

#include "actors/job/spec/parameters.hpp"
#include "actors/learn/actors/protocol.hpp"
#include "actors/learn/actors/training_state.hpp"
#include "actors/learn/ring/ring_tree.hpp"
#include "actors/learn/training/batch_flow.hpp"
#include "actors/learn/training/training_outputs.hpp"

namespace troupe::learn {

/// Lets the dealers hand out more blocks only as earlier ones are scored. Between passes, it saves
/// the model, a range of slots at a time.
class broker_actor : public job_actor {
 public:
  using job_actor::job_actor;

 protected:
  caf::message_handler start() override;

 private:
  // broker_actor.cpp: starting, and checkpoints
  void on_description(const model_description& model);
  void open_outputs();
  [[nodiscard]] training_outputs::output open(const std::string& name,
                                              const std::string& path) const;
  void begin(const input_description& input);
  void resume_pass();
  void settle_if_still();
  void go_on();
  void save(const checkpoint_writer& out);
  void load(const checkpoint_reader& in);
  [[nodiscard]] broker_state state();

  // flow.cpp: the way of the blocks through a pass
  void enter_pass();
  void allow_blocks();
  void move_on();
  void move_batches();
  void move_turns(turn_order& turns);
  void feed(example_batch& batch);
  void combine(const prediction_bundle& more);
  void score(example_batch batch, batch_results results, std::optional<block_score> scored_before);
  void write_out(const example_batch& batch, const batch_results& results,
                 const std::optional<block_score>& scored_before, bool first_pass);
  void note_schema(const std::optional<table_schema>& found);
  void plot_loss() const;

  // passes.cpp: what happens between them
  void end_pass_if_scored();
  void note_state(const setting_list& share);
  void close_pass();
  void begin_model();
  void ask_for_slots(std::uint64_t first);
  void write_slots(const slot_range& slots);
  void continue_or_conclude();
  void conclude();
  void report_area();

  void tell_learners(const auto&... message) {
    for (const int child : tree_.children())
      send(learners_[static_cast<std::size_t>(child)], message...);
  }

  void tell_dealers(const auto&... message) {
    const std::size_t count = model_.rounds ? std::min(readers_.size(), learners_.size()) : 1;
    for (const reader_handle& dealer : std::span{readers_}.first(count))
      send(dealer, message...);
  }

  [[nodiscard]] bool wants(std::string_view output) const {
    return !jobs::text_or_empty(parameters(), output).empty();
  }
  [[nodiscard]] bool wants_raw() const { return wants("raw_predictions"); }
  [[nodiscard]] bool has_passes() const { return parameters().get<std::uint64_t>("passes") > 1; }
  [[nodiscard]] std::size_t window() const { return parameters().get<std::size_t>("window") << 20; }
  [[nodiscard]] const learner_handle& learner_of(std::uint32_t part) const {
    return learners_[part % learners_.size()];
  }

  hold_token running_;
  std::vector<reader_handle> readers_;
  std::vector<learner_handle> learners_;  // Those with parts, once the first has told how many.
  ring_tree tree_;
  std::size_t described_ = 0;
  model_description model_;
  model_settings settings_;
  std::chrono::steady_clock::time_point started_;

  batch_flow flow_;
  std::optional<delay_ring> ring_;
  std::uint64_t allowed_ = 0;
  std::optional<turn_order> turns_;  // Under `merge_every`, it replaces `flow_` during a pass.
  std::uint64_t first_turn_ = 0;

  std::optional<pass_tracker> passes_;
  std::optional<std::uint64_t> pass_end_;
  std::uint32_t parts_awaited_ = 0;
  setting_list state_;
  pass_tracker::verdict verdict_;

  training_progress so_far_;
  bool between_passes_ = true;  // Or before the first.
  bool paused_ = false;
  hold_token pause_token_;
  std::vector<hold_token> unsettled_;  // One for each part that has yet to answer.

  // While it has work, only the strand touches these.
  strand writing_{runtime::of(system()).workers()};
  std::optional<input_log> log_;
  std::optional<score_keeper> scores_;
  std::optional<name_book> names_;
  std::optional<roc_curve> curve_;
  std::optional<double> area_;  // Of the pass that gives the model.
  std::optional<held_predictions> held_;
  formats::table_expectations tables_;
  training_outputs outputs_;
};

}  // namespace troupe::learn
