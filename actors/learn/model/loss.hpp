#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "actors/learn/model/settings.hpp"

namespace troupe::learn {

/// A loss function at one prediction and label.
class loss_point {
 public:
  loss_point(const model_settings& chosen, double prediction, double label)
      : kind_{chosen.loss},
        tau_{chosen.quantile_tau},
        p_{prediction},
        y_{label},
        odds_{kind_ == loss_kind::logistic ? std::exp(std::clamp(p_, -700.0, 700.0)) : 0} {}

  [[nodiscard]] double value() const {
    switch (kind_) {
      case loss_kind::squared:
        return (p_ - y_) * (p_ - y_);
      case loss_kind::logistic:
        return std::log(1 + std::min(odds_, 1 / odds_)) + std::abs(p_) / 2 - y_ * p_ / 2;
      case loss_kind::hinge:
        return std::max(0.0, 1 - y_ * p_);
      case loss_kind::quantile:
        break;
    }
    return slope() * (p_ - y_);
  }

  /// Whether the loss is 0 in single precision, in which case Vowpal Wabbit makes no update.
  [[nodiscard]] bool negligible() const {
    if (kind_ != loss_kind::logistic)
      return static_cast<float>(value()) == 0;
    return std::abs(y_) == 1 && std::max(odds_, 1 / odds_) >= 0x1p24 && y_ * p_ > 0;
  }

  /// The derivative with respect to the prediction.
  [[nodiscard]] double slope() const {
    switch (kind_) {
      case loss_kind::squared:
        return 2 * (p_ - y_);
      case loss_kind::logistic:
        return ((1 - y_) * odds_ - (1 + y_)) / (2 * (1 + odds_));
      case loss_kind::hinge:
        return y_ * p_ < 1 ? -y_ : 0;
      case loss_kind::quantile:
        break;
    }
    if (y_ == p_)
      return 0;
    return y_ > p_ ? -tau_ : 1 - tau_;
  }

  /// The sum of infinitely many small gradient steps whose rates add up to `rate`, when a unit
  /// step moves the prediction by `reach`. Unlike one large step, it never overshoots the label.
  [[nodiscard]] double invariant_step(double rate, double reach) const {
    const double plain = -slope() * rate;
    const double push = rate * reach;
    switch (kind_) {
      case loss_kind::squared:
        return push < 1e-6 ? plain : (p_ - y_) * std::expm1(-2 * push) / reach;
      case loss_kind::logistic: {
        if (push < 1e-6)
          return plain;
        const double up = y_ > -1 ? (1 + y_) * margin_gain(odds_, push) : 0;
        const double down = y_ < 1 ? (1 - y_) * margin_gain(1 / odds_, push) : 0;
        return (up - down) / (2 * reach);
      }
      case loss_kind::hinge:
        return y_ * std::min(rate, (1 - y_ * p_) / reach);
      case loss_kind::quantile:
        break;
    }
    const double to_label = (y_ - p_) / reach;
    return std::abs(plain) < std::abs(to_label) ? plain : to_label;
  }

 private:
  /// Solves d + odds * (exp(d) - 1) = push by Halley's method, from an upper bound.
  static double margin_gain(double odds, double push) {
    double d = push / (1 + odds);
    if (d > 1)
      d = std::min(d, std::log1p(push / odds));
    for (int round = 0; round < 20; ++round) {
      const double grown = odds * std::expm1(d);
      const double excess = d + grown - push;
      const double curve = odds + grown;
      const double step = excess * (1 + curve) / ((1 + curve) * (1 + curve) - excess * curve / 2);
      d -= step;
      // The error that is left is about a twelfth of the cube of this step.
      if (!(std::abs(step) > 5e-3))
        break;
    }
    return d;
  }

  loss_kind kind_;
  double tau_;
  double p_;
  double y_;
  double odds_;
};

/// What `-p` writes for an `outcome::prediction`, unless it writes probabilities.
inline float output_value(const model_settings& chosen, float prediction) {
  if (chosen.binary)
    return prediction > 0 ? 1 : -1;
  if (chosen.logistic_link && chosen.classes == 0)
    return static_cast<float>(1 / (1 + std::exp(-double{prediction})));
  return prediction;
}

/// The class with the highest score, from 1. The lowest wins a tie.
inline float best_class(std::span<const float> scores) {
  return static_cast<float>(std::ranges::max_element(scores) - scores.begin() + 1);
}

inline bool any_nan(std::span<const float> scores) {
  return std::ranges::any_of(scores, [](float score) { return std::isnan(score); });
}

/// The logistic function of each score, scaled so that they add up to 1.
inline std::vector<float> class_probabilities(std::span<const float> scores) {
  // The bound keeps each term, and so the sum, above 0.
  const auto logistic = [](double score) { return 1 / (1 + std::exp(std::min(-score, 700.0))); };
  double sum = 0;
  for (const float score : scores)
    sum += logistic(score);
  std::vector<float> result(scores.size());
  std::ranges::transform(scores, result.begin(),
                         [&](float score) { return static_cast<float>(logistic(score) / sum); });
  return result;
}

}  // namespace troupe::learn
