#include "actors/learn/model/linear_learner.hpp"

#include <algorithm>
#include <cmath>

#include "actors/learn/model/saved_state.hpp"

namespace troupe::learn {

linear_learner::linear_learner(const model_settings& chosen)
    : settings_{chosen},
      range_{prediction_range::initial(chosen)},
      rate_{base_rate(chosen)},
      rule_{chosen, std::uint64_t{1} << chosen.bits},
      interactions_{interactions{chosen.interactions}, interactions{chosen.interactions}},
      class_scores_(chosen.classes),
      clipped_scores_(chosen.classes) {}

auto linear_learner::pieces_of(const example_view& example) {
  return [this, &example](const auto& visit) {
    visit(example.features);
    products().for_each_piece(visit);
  };
}

void linear_learner::update(std::uint32_t score, const example_view& example, float prediction) {
  const float target = target_of(settings_, example.header.label, score);
  rule_.step(score, {prediction, target, example.header.importance, rate_}, pieces_of(example));
  if (rule_.needs_folding())
    rule_.fold_penalties();
}

/// Products are made one example ahead, so that their slots can be prefetched.
void linear_learner::turn_to(const example_batch& batch, std::size_t example) {
  if (settings_.interactions.empty())
    return;
  current_ = example % 2;
  if (example == 0)
    products().load(batch[0]);
  rule_.expect({});
  if (interactions& next = interactions_[1 - current_]; example + 1 < batch.size()) {
    next.load(batch[example + 1]);
    rule_.expect(next.prepare());
  }
}

batch_results linear_learner::process(const example_batch& batch, bool train, bool wants_raw) {
  const std::size_t scores = settings_.kept_scores(wants_raw);
  batch_results results{shared_array<outcome>{batch.size()},
                        shared_array<float>{batch.size() * scores}};
  const feature_span all = batch.features();
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const example_view example = batch[i];
    const bool learns = train && example.header.labelled() && !batch.held_out(i);
    turn_to(batch, i);
    if (settings_.classes > 0) {
      float* const raw = scores > 0 ? &results.raw[i * scores] : clipped_scores_.data();
      results.outcomes[i] = process_classes(example, learns, {raw, settings_.classes});
    } else {
      const feature_span own = example.features;
      const auto* const upcoming = std::min(own.ids + own.size, all.ids + (all.size - own.size));
      results.outcomes[i] = process_single(example, upcoming, learns, results.raw[i]);
    }
  }
  return results;
}

outcome linear_learner::process_single(const example_view& example, const std::uint32_t* upcoming,
                                       bool learns, float& raw) {
  const formats::example_record& header = example.header;
  if (learns)
    range_.include(settings_, header.label);
  if (rule_.is_plain()) {
    float sum = header.base + rule_.table.dot(example.features, upcoming);
    products().for_each_piece([&](feature_span piece) {
      sum += rule_.table.dot(piece, piece.ids + interactions::lookahead);
    });
    raw = sum;
  } else {
    rule_.score(pieces_of(example), header.base, {&raw, 1});
  }
  const float prediction = range_.clip(raw);
  if (learns)
    update(0, example, prediction);
  return {prediction, std::isnan(raw), products().features_in(example)};
}

outcome linear_learner::process_classes(const example_view& example, bool learns,
                                        std::span<float> raw) {
  rule_.score(pieces_of(example), example.header.base, class_scores_);
  std::ranges::transform(class_scores_, raw.begin(), [&](float s) { return range_.clip(s); });
  for (std::uint32_t c = 0; learns && c < settings_.classes; ++c) {
    range_.include(settings_, target_of(settings_, example.header.label, c));
    // Vowpal Wabbit's FTRL scores a class again, when the range has just been widened.
    update(c, example, settings_.ftrl ? range_.clip(class_scores_[c]) : raw[c]);
  }
  return {best_class(raw), any_nan(class_scores_), products().features_in(example)};
}

setting_list linear_learner::saved_state() const {
  setting_list state;
  save_range(state, range_);
  rule_.save_sums(state, "");
  if (rule_.is_penalised()) {
    save_number(state, "gravity", rule_.pending.gravity);
    save_number(state, "contraction", rule_.pending.contraction);
  }
  return state;
}

void linear_learner::restore(const setting_list& state) {
  range_ = restore_range(state);
  rule_.restore_sums(state, "");
  rule_.pending = saved_penalties(state);
}

penalties saved_penalties(const setting_list& state) {
  if (!state.contains("gravity"))
    return {};
  return {restore_number(state, "gravity"), restore_number(state, "contraction")};
}

}  // namespace troupe::learn
