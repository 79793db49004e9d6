#pragma once

// One step of gradient descent, for a whole model or for a part of one.

#include <algorithm>
#include <cmath>

#include "actors/learn/model/loss.hpp"
#include "actors/learn/model/settings.hpp"
#include "actors/learn/model/weights.hpp"

namespace troupe::learn {

/// What the steps of one score remember besides their slots.
struct running_sums {
  double time = 0;         ///< `initial_t` plus the importance trained so far.
  double norm_sum = 0;     ///< The weighted sum of the examples' `rate_sums::norm`.
  double norm_weight = 0;  ///< The importance in `norm_sum`.

  void serialize(auto& archive) { archive(time, norm_sum, norm_weight); }
};

inline running_sums initial_sums(const model_settings& chosen) {
  return {chosen.initial_t, chosen.initial_t, chosen.initial_t};
}

/// The interval to which predictions are clipped.
struct prediction_range {
  double lowest = 0;
  double highest = 0;

  static prediction_range initial(const model_settings& chosen) {
    const float limit = chosen.loss == loss_kind::logistic ? 50 : 0;
    return {chosen.min_prediction.value_or(0 - limit), chosen.max_prediction.value_or(limit)};
  }

  /// Widens the range to a training label, unless the user has set it.
  void include(const model_settings& chosen, float label) {
    if (chosen.min_prediction)
      return;
    lowest = std::min<double>(lowest, label);
    highest = std::max<double>(highest, label);
  }

  static prediction_range widest(prediction_range a, prediction_range b) {
    return {std::min(a.lowest, b.lowest), std::max(a.highest, b.highest)};
  }

  /// Whether `clip` can use it. Only a damaged file has any other.
  [[nodiscard]] bool is_sound() const { return lowest <= highest; }

  /// NaN gives 0.
  [[nodiscard]] float clip(float score) const {
    if (std::isnan(score))
      return 0;
    return std::clamp(score, static_cast<float>(lowest), static_cast<float>(highest));
  }

  void serialize(auto& archive) { archive(lowest, highest); }
};

/// The rate of the first pass.
inline double base_rate(const model_settings& chosen) {
  if (chosen.adaptive || chosen.normalized)
    return chosen.learning_rate;
  return chosen.learning_rate * std::pow(chosen.initial_t, chosen.power_t);
}

/// What `l1` and `l2` have done to all weights at once. It is kept apart from the slots, so that a
/// step need only touch its own features.
struct penalties {
  double gravity = 0;
  double contraction = 1;

  /// The weight that a slot's `weight` stands for.
  [[nodiscard]] float effective(float weight) const {
    return truncated(weight, static_cast<float>(gravity)) * static_cast<float>(contraction);
  }

  /// Records a step of `length` down `slope`, and returns the length for the slots.
  double charge(const model_settings& chosen, double length, double slope) {
    if (!(std::abs(length) > 1e-8))
      return length;
    const double rate = std::abs(slope) > 1e-8 ? -length / slope : 0;
    contraction *= 1 - chosen.l2 * rate;
    gravity += chosen.l1 * rate;
    return length / contraction;
  }

  void serialize(auto& archive) { archive(gravity, contraction); }
};

struct step_request {
  double prediction;
  double label;
  double importance;
  double rate;       ///< `base_rate`, decayed by the passes so far.
  double share = 1;  ///< Multiplies the `rate_sums`, where the features stand for more of them.
  double undone_slope = 0;  ///< For FTRL, that of an earlier step which this one takes back.
};

/// `pow` with a short cut for the exponent of the default settings.
inline double rate_power(double base, double exponent) {
  return exponent == -0.5 ? 1 / std::sqrt(base) : std::pow(base, exponent);
}

/// Learns from one example, and counts it in `sums.time`. `for_each_piece(visit)` must call
/// `visit(feature_span)` with all of its features, and may be called twice. Returns the
/// step that `weights::apply` was given, or 0. Without `pending`, `l1` and `l2` are not applied.
template <class ForEachPiece>
float take_step(const model_settings& chosen, weights& table, running_sums& sums,
                const step_request& request, ForEachPiece for_each_piece,
                penalties* pending = nullptr) {
  const double importance = request.importance;
  sums.time += importance;
  const loss_point loss{chosen, request.prediction, request.label};
  if (importance == 0 || loss.negligible())
    return 0;

  const double slope = loss.slope();
  const auto squared_gradient = static_cast<float>(importance * slope * slope);
  rate_sums seen;
  const auto adapt = [&](feature_span piece) { table.adapt(piece, squared_gradient, seen); };
  for_each_piece(adapt);

  double factor = 1;
  if (chosen.normalized) {
    sums.norm_sum += importance * (seen.norm * request.share);
    sums.norm_weight += importance;
    factor = rate_power(sums.norm_sum / sums.norm_weight, table.norm_power());
  }
  double rate = request.rate * importance;
  if (!chosen.adaptive)
    rate *= rate_power(sums.time, -chosen.power_t);
  double length = chosen.invariant ? loss.invariant_step(rate, seen.reach * request.share * factor)
                                   : -slope * rate;
  if (pending != nullptr)
    length = pending->charge(chosen, length, slope);
  const auto step = static_cast<float>(length * factor);
  if (std::isnan(step) || step == 0)
    return 0;
  const auto apply = [&](feature_span piece) { table.apply(piece, step); };
  for_each_piece(apply);
  return step;
}

}  // namespace troupe::learn
