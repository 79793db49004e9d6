// How the broker takes the blocks of a pass to the learner, and scores them.
#include "actors/learn/broker/broker_actor.hpp"

namespace troupe::learn {

void broker_actor::enter_pass() {
  between_passes_ = false;
  if (model_.rounds) {
    const std::size_t most_on_a_rank = ((model_.parts - 1) / learners_.size()) + 1;
    turns_.emplace(*model_.rounds, window() / most_on_a_rank, std::exchange(first_turn_, 0));
  }
  move_on();
}

void broker_actor::allow_blocks() {
  if (!has_room())
    return;
  if (const std::optional<std::uint64_t> turns = turns_ ? turns_->allow_more() : std::nullopt)
    tell_dealers(allow_atom::value, *turns);
  else if (!model_.rounds && flow_.allowed() > allowed_)
    tell_dealers(allow_atom::value, allowed_ = flow_.allowed());
}

/// Does all that has become possible.
void broker_actor::move_on() {
  if (between_passes_ || so_far_.concluded)
    return;
  if (turns_)
    move_turns(*turns_);
  else
    move_batches();
  allow_blocks();
  end_pass_if_scored();
  settle_if_still();
}

void broker_actor::move_batches() {
  for (;;) {
    while (example_batch* const batch = paused_ ? nullptr : flow_.launch())
      feed(*batch);
    if (const std::optional<batch_results> results = ring_ ? ring_->take_finished() : std::nullopt)
      flow_.collect(flow_.oldest(), 0, *results);
    auto finished = flow_.take_finished();
    if (!finished)
      return;
    score(std::move(finished->first), std::move(finished->second), std::nullopt);
  }
}

void broker_actor::move_turns(turn_order& turns) {
  while (std::optional<turn_report> report = turns.take()) {
    passes_->count(report->score.counts.examples);
    score(std::move(report->examples), std::move(report->results), report->score);
  }
  const auto round = paused_ ? std::nullopt : turns.start_round();
  if (!round)
    return;
  using enum round_order::detail;
  const bool lists = wants("predictions") || wants_raw() || curve_ || is_read("scored");
  const auto wanted = lists ? predictions : losses;
  tell_learners(round_order{round->first, round->second, passes_->chosen().holdout_period,
                            names_ && passes_->finished() == 0 ? features : wanted});
}

void broker_actor::feed(example_batch& batch) {
  const std::uint64_t first = passes_->admit(batch);
  so_far_.position.pass(batch);
  if (ring_) {
    ring_->add(batch);
    tell_learners(block_launch{batch.block, batch.holdout});
  } else if (model_.parts == 1) {
    send(learners_.front(), learn_atom::value, std::uint32_t{0}, batch);
  } else {
    for (auto& [replica, share] : flow_.share_out(first, model_.parts))
      send(learner_of(replica), learn_atom::value, replica, std::move(share));
  }
}

void broker_actor::combine(const prediction_bundle& more) {
  if (const std::optional<ring_feedback> feedback = ring_->add(more.parts)) {
    for (const int child : tree_.children())
      send(learners_[static_cast<std::size_t>(child)], tree_.share_of(child, *feedback));
  }
  move_on();
}

void broker_actor::score(example_batch batch, batch_results results,
                         std::optional<block_score> scored_before) {
  const std::uint64_t block = batch.block;
  offload(
      writing_,
      [this, first_pass = passes_->finished() == 0, wanted = is_read("scored"),
       batch = std::move(batch), results = std::move(results), scored_before] {
        write_out(batch, results, scored_before, first_pass);
        return wanted ? std::optional{scored_examples(batch, results, so_far_.listed)}
                      : std::nullopt;
      },
      [this, block](std::optional<scored_items> items) {
        if (items)
          emit("scored", std::move(*items));
        if (turns_)
          turns_->count_scored(block);
        else
          flow_.count_scored();
        move_on();
      });
}

/// On the strand.
void broker_actor::write_out(const example_batch& batch, const batch_results& results,
                             const std::optional<block_score>& scored_before, bool first_pass) {
  const std::size_t lanes = log_->lanes().size();
  const std::size_t lane = batch.block % model_.parts % lanes;
  for (const std::string& warning : log_->add(batch.notes, lane))
    warn(warning);
  note_schema(batch.notes.table.schema);
  if (names_ && first_pass)
    names_->add(batch);
  if (curve_)
    curve_->add(batch, results, passes_->chosen().holds_out());
  report_text text =
      scored_before ? scores_->add(*scored_before, batch, results) : scores_->add(batch, results);
  if (!text.progress.empty())
    progress(text.progress);
  if (!results.audit.empty())
    print({results.audit.data(), results.audit.size()});
  plot_loss();
  if (lanes > 1)
    held_->add(((log_->lanes()[lane].files - 1) * lanes) + lane, std::move(text));
  else
    outputs_.add_predictions(text);
}

/// A batch from the cache brings the schema of its own time again.
void broker_actor::note_schema(const std::optional<table_schema>& found) {
  if (found && (!tables_.known || found->revision() > tables_.known->revision())) {
    tables_.known = found;
    scores_->name_labels(found->labels);
  }
}

void broker_actor::plot_loss() const {
  if (const std::optional<double> loss = scores_->average_loss())
    plot("examples", static_cast<double>(scores_->labelled()), "average loss", *loss);
}

}  // namespace troupe::learn
