// What the broker does after a pass: it judges it, saves the model, and goes on or concludes.
#include <limits>

#include <fmt/format.h>

#include "actors/learn/broker/broker_actor.hpp"
#include "actors/learn/model/model_table.hpp"

namespace troupe::learn {

void broker_actor::end_pass_if_scored() {
  if (paused_ || (turns_ ? !turns_->is_pass_over() : flow_.scored() != pass_end_))
    return;
  between_passes_ = true;
  pass_end_.reset();
  turns_.reset();
  if (model_.training && scores_->labelled() == 0)
    throw log_->no_label_error();
  const auto decay = parameters().get<double>("decay_learning_rate");
  state_.clear();
  if (ring_) {
    ring_->end_pass(decay);
    state_ = ring_->saved_state();
  }
  parts_awaited_ = model_.parts;
  tell_learners(end_pass_atom::value, decay);
}

void broker_actor::note_state(const setting_list& share) {
  state_.insert(share.begin(), share.end());
  if (--parts_awaited_ > 0)
    return;
  const std::optional<double> holdout_loss = scores_->end_pass();
  if (const pass_tracker::rules& rules = passes_->chosen();
      rules.holds_out() && !holdout_loss && passes_->finished() == 0) {
    warn(fmt::format(
        "{}: too few examples for a holdout, which takes {}; the loss shown is the training loss",
        log_->name(),
        rules.holdout_after ? fmt::format("those after the first {}", *rules.holdout_after)
                            : fmt::format("one labelled example in {}", rules.holdout_period)));
  }
  verdict_ = passes_->end_pass(holdout_loss);
  offload(
      writing_, [this] { close_pass(); },
      [this] {
        if (verdict_.keep_model && model_.paths.any())
          ask_for_slots(0);
        else
          continue_or_conclude();
      });
}

/// On the strand.
void broker_actor::close_pass() {
  if (held_) {
    held_->for_each(
        [this](std::uint64_t, const report_text& text) { outputs_.add_predictions(text); });
    held_.emplace();
  }
  if (curve_ && verdict_.keep_model)
    area_ = curve_->take_area();
  else if (curve_)
    curve_.emplace();
  if (verdict_.keep_model && model_.paths.any())
    begin_model();
}

void broker_actor::begin_model() {
  const model_settings kept =
      tables_.known ? with_groups_left(settings_, tables_.selection, *tables_.known) : settings_;
  outputs_.begin_model(kept.list(), state_, tables_.known, names_);
}

void broker_actor::ask_for_slots(std::uint64_t first) {
  // Merged replicas are all alike, so the first stands for them.
  const std::uint32_t part = ring_ ? shard_layout{settings_}.shard_of_slot(first) : 0;
  send(learner_of(part), slots_atom::value, part, first);
}

void broker_actor::write_slots(const slot_range& slots) {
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

void broker_actor::continue_or_conclude() {
  if (!verdict_.go_on)
    return conclude();
  log_->rewind();
  outputs_.restart_predictions();
  so_far_.position = {};
  tell_dealers(rewind_atom::value);
  enter_pass();
}

void broker_actor::conclude() {
  so_far_.concluded = true;
  between_passes_ = false;
  settle_if_still();
  send(readers_.front(), finish_atom::value);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - started_;
  progress(scores_->summary(*log_, elapsed.count()));
  if (curve_)
    report_area();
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

void broker_actor::report_area() {
  if (area_)
    progress(fmt::format("AUC = {:.6f}{}\n", *area_, passes_->chosen().holds_out() ? " h" : ""));
  else
    warn("there is no AUC, since it needs both a label above 0 and one that is not");
  report("auc", area_.value_or(std::numeric_limits<double>::quiet_NaN()));
}

}  // namespace troupe::learn
