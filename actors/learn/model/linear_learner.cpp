#include "actors/learn/model/linear_learner.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include <fmt/format.h>

#include "actors/learn/model/saved_state.hpp"

namespace troupe::learn {

namespace {

std::string state_prefix(const model_settings& chosen, std::size_t score) {
  return chosen.classes > 0 ? fmt::format("class{}.", score + 1) : "";
}

}  // namespace

linear_learner::linear_learner(const model_settings& chosen)
    : settings_{chosen},
      range_{prediction_range::initial(chosen)},
      sums_(chosen.scores(), initial_sums(chosen)),
      penalised_{!chosen.ftrl && (chosen.l1 > 0 || chosen.l2 > 0)},
      class_bits_{std::countr_zero(std::bit_ceil(chosen.scores()))},
      rate_{base_rate(chosen)},
      weights_{chosen},
      interactions_{chosen.interactions},
      class_scores_(chosen.classes),
      clipped_scores_(chosen.classes) {}

template <class Visit>
void linear_learner::for_each_piece(const example_view& example, Visit& visit) {
  visit(example.features);
  interactions_.for_each_piece(visit);
}

template <class ForEachPiece>
void linear_learner::update(running_sums& sums, const step_request& request, ForEachPiece pieces) {
  if (settings_.ftrl) {
    const loss_point loss{settings_, request.prediction, request.label};
    const auto gradient = static_cast<float>(request.importance * loss.slope());
    const auto follow = [&](feature_span piece) {
      weights_.follow_leader(piece, gradient, settings_);
    };
    pieces(follow);
    return;
  }
  take_step(settings_, weights_, sums, request, pieces, penalised_ ? &penalties_ : nullptr);
  // Beyond these, single precision loses the slots' part of a weight.
  if (penalties_.contraction < 1e-9 || penalties_.gravity > 1e3)
    fold_penalties();
}

batch_results linear_learner::process(const example_batch& batch, bool train, bool wants_raw) {
  const std::size_t scores = settings_.kept_scores(wants_raw);
  batch_results results{shared_array<outcome>{batch.size()},
                        shared_array<float>{batch.size() * scores}};
  const feature_span all = batch.features();
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const example_view example = batch[i];
    const bool learns = train && example.header.labelled() && !batch.held_out(i);
    interactions_.load(example);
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

std::uint64_t linear_learner::score_plain(const example_view& example,
                                          const std::uint32_t* upcoming, float& score) {
  float sum = example.header.base + weights_.dot(example.features, upcoming);
  std::uint64_t features = example.features.size;
  interactions_.for_each_piece([&](feature_span piece) {
    sum += weights_.dot(piece, piece.ids + interactions::lookahead);
    features += piece.size;
  });
  score = sum;
  return features;
}

std::uint64_t linear_learner::score_general(const example_view& example, std::span<float> scores) {
  std::ranges::fill(scores, example.header.base);
  std::uint64_t features = 0;
  const auto add = [&](feature_span piece) {
    weights_.add_dots(piece, class_bits_, static_cast<float>(penalties_.gravity), scores);
    features += piece.size;
  };
  for_each_piece(example, add);
  for (float& score : scores)
    score *= static_cast<float>(penalties_.contraction);
  return features;
}

outcome linear_learner::process_single(const example_view& example, const std::uint32_t* upcoming,
                                       bool learns, float& raw) {
  const formats::example_record& header = example.header;
  if (learns)
    range_.include(settings_, header.label);
  const std::uint64_t features =
      penalised_ ? score_general(example, {&raw, 1}) : score_plain(example, upcoming, raw);
  const float prediction = range_.clip(raw);
  if (learns) {
    update(sums_.front(), {prediction, header.label, header.importance, rate_},
           [&](auto& visit) { for_each_piece(example, visit); });
  }
  return {prediction, std::isnan(raw), features};
}

outcome linear_learner::process_classes(const example_view& example, bool learns,
                                        std::span<float> raw) {
  const std::uint64_t features = score_general(example, class_scores_);
  std::ranges::transform(class_scores_, raw.begin(), [&](float s) { return range_.clip(s); });
  for (std::uint32_t c = 0; learns && c < settings_.classes; ++c) {
    const float target = example.header.label == static_cast<float>(c + 1) ? 1 : -1;
    range_.include(settings_, target);
    // Vowpal Wabbit's FTRL scores a class again, when the range has just been widened.
    const float prediction = settings_.ftrl ? range_.clip(class_scores_[c]) : raw[c];
    update(sums_[c], {prediction, target, example.header.importance, rate_}, [&](auto& visit) {
      const auto visit_class = [&](feature_span piece) {
        class_ids_.resize(std::max(class_ids_.size(), piece.size));
        std::transform(piece.ids, piece.ids + piece.size, class_ids_.begin(),
                       [c, bits = class_bits_](std::uint32_t id) { return (id << bits) + c; });
        visit(feature_span{class_ids_.data(), piece.values, piece.size});
      };
      for_each_piece(example, visit_class);
    });
  }
  return {static_cast<float>(std::ranges::max_element(raw) - raw.begin() + 1),
          std::ranges::any_of(class_scores_, [](float s) { return std::isnan(s); }), features};
}

void linear_learner::end_pass(double decay) {
  rate_ *= decay;
}

void linear_learner::fold_penalties() {
  if (!penalised_)
    return;
  for (slot& s : weights_.slots()) {
    // Writing to every slot would make the kernel provide the pages that were never used.
    if (s.weight != 0)
      s.weight = penalties_.effective(s.weight);
  }
  penalties_ = {};
}

setting_list linear_learner::saved_state() const {
  setting_list state;
  save_range(state, range_);
  for (std::size_t score = 0; score < sums_.size(); ++score)
    save_sums(state, state_prefix(settings_, score), sums_[score]);
  if (penalised_) {
    save_number(state, "gravity", penalties_.gravity);
    save_number(state, "contraction", penalties_.contraction);
  }
  return state;
}

void linear_learner::restore(const setting_list& state) {
  range_ = restore_range(state);
  for (std::size_t score = 0; score < sums_.size(); ++score)
    sums_[score] = restore_sums(state, state_prefix(settings_, score));
  penalties_ = saved_penalties(state);
}

penalties saved_penalties(const setting_list& state) {
  if (!state.contains("gravity"))
    return {};
  return {restore_number(state, "gravity"), restore_number(state, "contraction")};
}

}  // namespace troupe::learn
