#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <troupe/buffer.hpp>

#include "actors/learn/model/interactions.hpp"
#include "actors/learn/model/settings.hpp"
#include "actors/learn/model/update.hpp"
#include "actors/learn/model/weights.hpp"
#include "base/formats/vw/example_batch.hpp"

namespace troupe::learn {

/// The result for one example, from before the model learned from it.
struct outcome {
  float prediction;        ///< Clipped, but not yet linked. With classes, the best one, from 1.
  bool diverged;           ///< A score was NaN, and is given as 0.
  std::uint64_t features;  ///< Interactions included.
};

struct batch_results {
  shared_array<outcome> outcomes;

  /// `model_settings::kept_scores` for each example. As in Vowpal Wabbit, a single score is from
  /// before clipping, and those of classes are from after it.
  shared_array<float> raw;

  void serialize(auto& archive) { archive(outcomes, raw); }
};

/// A linear model that learns one example at a time. One thread at a time may use it.
class linear_learner {
 public:
  explicit linear_learner(const model_settings& chosen);

  /// Predicts each example in order and, if `train` is set, learns from it if it has a label and
  /// is not held out.
  batch_results process(const example_batch& batch, bool train, bool wants_raw = true);

  /// Multiplies the learning rate. It does not fold `l1` and `l2` into the table, since that would
  /// change what later passes and a continued run learn: `saved_state` holds them instead.
  void end_pass(double decay);

  /// Makes each slot's `weight` the weight that predictions use. Call it before merging tables.
  /// Without `l1` or `l2` it does nothing.
  void fold_penalties();

  /// All but the settings and the slots.
  [[nodiscard]] setting_list saved_state() const;

  /// Throws `setting_error` if a number is missing or impossible.
  void restore(const setting_list& state);

  /// For checkpoints: all that learning changes, but for the slots.
  void serialize(auto& archive) {
    archive(range_, sums_, penalties_.gravity, penalties_.contraction, rate_);
  }

  /// Whether what was loaded fits the settings.
  [[nodiscard]] bool is_sound() const {
    return range_.is_sound() && sums_.size() == settings_.scores();
  }

  [[nodiscard]] const model_settings& chosen() const { return settings_; }
  prediction_range& range() { return range_; }
  weights& table() { return weights_; }
  [[nodiscard]] const weights& table() const { return weights_; }

  interactions& products() { return interactions_; }

 private:
  /// Calls `visit(feature_span)` with the example's own features, then its interactions.
  template <class Visit>
  void for_each_piece(const example_view& example, Visit& visit);

  /// Each fills `scores` without clipping, and returns the number of features.
  std::uint64_t score_plain(const example_view& example, const std::uint32_t* upcoming,
                            float& score);
  std::uint64_t score_general(const example_view& example, std::span<float> scores);

  outcome process_single(const example_view& example, const std::uint32_t* upcoming, bool learns,
                         float& raw);
  outcome process_classes(const example_view& example, bool learns, std::span<float> raw);

  template <class ForEachPiece>
  void update(running_sums& sums, const step_request& request, ForEachPiece pieces);

  model_settings settings_;
  prediction_range range_;
  std::vector<running_sums> sums_;  // One for each score.
  penalties penalties_;
  bool penalised_;
  int class_bits_;
  double rate_;
  weights weights_;
  interactions interactions_;
  std::vector<float> class_scores_;
  std::vector<float> clipped_scores_;  // Where the results do not keep them.
  std::vector<std::uint32_t> class_ids_;
};

/// The penalties in a saved state, which give the weights that a model file's slots stand for.
penalties saved_penalties(const setting_list& state);

}  // namespace troupe::learn
