#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include <troupe/buffer.hpp>

#include "actors/learn/model/interactions.hpp"
#include "actors/learn/model/regressor.hpp"
#include "base/formats/vw/example_batch.hpp"

namespace troupe::learn {

/// The result for one example, from before the model learned from it.
struct outcome {
  float prediction;        ///< Clipped, but not yet linked. With classes, the best one, from 1.
  bool diverged;           ///< A score was NaN, and is given as 0.
  std::uint32_t features;  ///< Interactions included.
};

struct batch_results {
  shared_array<outcome> outcomes;

  /// `model_settings::kept_scores` for each example. As in Vowpal Wabbit, a single score is from
  /// before clipping, and those of classes are from after it.
  shared_array<float> raw;

  shared_array<char> audit{};  ///< The text, if it was asked for.

  void serialize(auto& archive) { archive(outcomes, raw, audit); }
};

/// A linear model that learns one example at a time. One thread at a time may use it.
class linear_learner {
 public:
  explicit linear_learner(const model_settings& chosen);

  /// Predicts each example in order and, if `train` is set, learns from it if it has a label and
  /// is not held out.
  batch_results process(const example_batch& batch, bool train, bool wants_raw = true);

  void scale_rate(double factor) { rate_ *= factor; }

  /// All but the settings and the slots. It holds `l1` and `l2`, since folding them into the table
  /// would change what later passes and a continued run learn.
  [[nodiscard]] setting_list saved_state() const;

  /// Throws `setting_error` if a number is missing or impossible.
  void restore(const setting_list& state);

  /// For checkpoints: all that learning changes, but for the slots.
  void serialize(auto& archive) { archive(range_, rule_.sums, rule_.pending, rate_); }

  /// Whether what was loaded fits the settings.
  [[nodiscard]] bool is_sound() const {
    return range_.is_sound() && rule_.sums.size() == settings_.scores();
  }

  [[nodiscard]] const model_settings& chosen() const { return settings_; }
  prediction_range& range() { return range_; }
  weights& table() { return rule_.table; }
  [[nodiscard]] const weights& table() const { return rule_.table; }

  regressor& rule() { return rule_; }
  interactions& products() { return interactions_[current_]; }

 private:
  /// The example's own features, then its interactions, as a `regressor` takes them.
  auto pieces_of(const example_view& example);

  void turn_to(const example_batch& batch, std::size_t example);
  outcome process_single(const example_view& example, const std::uint32_t* upcoming, bool learns,
                         float& raw);
  outcome process_classes(const example_view& example, bool learns, std::span<float> raw);
  void update(std::uint32_t score, const example_view& example, float prediction);

  model_settings settings_;
  prediction_range range_;
  double rate_;
  regressor rule_;
  std::array<interactions, 2> interactions_;
  std::size_t current_ = 0;
  std::vector<float> class_scores_;
  std::vector<float> clipped_scores_;  // Where the results do not keep them.
};

/// The penalties in a saved state, which give the weights that a model file's slots stand for.
penalties saved_penalties(const setting_list& state);

}  // namespace troupe::learn
