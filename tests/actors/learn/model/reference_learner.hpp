#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "actors/learn/model/settings.hpp"

namespace troupe::test {

struct plain_feature {
  std::uint32_t id;
  double x;
};

/// Vowpal Wabbit's update, formula by formula in double precision. It shares no code with the
/// learner under test.
class reference_learner {
 public:
  explicit reference_learner(const learn::model_settings& chosen)
      : s_{chosen}, t_{chosen.initial_t}, norms_(chosen.scores(), t_), weights_{norms_} {
    const double limit = s_.loss == kind::logistic ? 50 : 0;
    low_ = s_.min_prediction.value_or(-limit);
    high_ = s_.max_prediction.value_or(limit);
  }

  /// Returns the prediction from before the update.
  double learn(const std::vector<plain_feature>& features, double y, double h, double base) {
    widen(y);
    const double p = predict(features, base);
    t_ += h;
    update(features, p, y, h, 0);
    return p;
  }

  /// Returns each class's score from before the update.
  std::vector<double> learn_class(const std::vector<plain_feature>& features, unsigned y,
                                  double h) {
    std::uint32_t z = 1;
    while (z < s_.classes)
      z *= 2;
    std::vector<std::vector<plain_feature>> own(s_.classes, features);
    std::vector<double> scores;
    for (std::uint32_t c = 0; c < s_.classes; ++c) {
      for (plain_feature& feature : own[c])
        feature.id = feature.id * z + c;
      scores.push_back(predict(own[c], 0));
    }
    t_ += h;
    for (std::uint32_t c = 0; c < s_.classes; ++c) {
      const double target = c + 1 == y ? 1 : -1;
      widen(target);
      update(own[c], s_.ftrl ? predict(own[c], 0) : scores[c], target, h, c);
    }
    return scores;
  }

  [[nodiscard]] double loss(double p, double y) const {
    if (s_.loss == kind::squared)
      return (p - y) * (p - y);
    if (s_.loss == kind::hinge)
      return std::max(0.0, 1 - y * p);
    if (s_.loss == kind::quantile)
      return y > p ? s_.quantile_tau * (y - p) : (1 - s_.quantile_tau) * (p - y);
    return blend(y, [&](double c) { return std::log(static_cast<float>(1 + std::exp(-c * p))); });
  }

 private:
  using kind = learn::loss_kind;

  struct slot {
    double w, g, s, r, z;
  };

  template <class Case>
  static double blend(double y, Case of) {
    return (1 + y) / 2 * of(1.0) + (1 - y) / 2 * of(-1.0);
  }

  slot& at(std::uint32_t id) {
    return slots_.try_emplace(id % (1U << s_.bits), slot{0, s_.initial_t, 0, 0, 0}).first->second;
  }

  static double shrink(double w, double by) { return w > by ? w - by : w < -by ? w + by : 0; }

  void widen(double y) {
    if (!s_.min_prediction) {
      low_ = std::min(low_, y);
      high_ = std::max(high_, y);
    }
  }

  double predict(const std::vector<plain_feature>& features, double base) {
    double p = base;
    for (const auto& [id, x] : features)
      p += shrink(at(id).w, gravity_) * x;
    return std::clamp(p * contraction_, low_, high_);
  }

  [[nodiscard]] double gradient(double p, double y) const {
    if (s_.loss == kind::squared)
      return 2 * (p - y);
    if (s_.loss == kind::hinge)
      return y * p < 1 ? -y : 0;
    if (s_.loss == kind::quantile)
      return y == p ? 0 : y > p ? -s_.quantile_tau : 1 - s_.quantile_tau;
    return blend(y, [&](double c) { return -c / (1 + std::exp(c * p)); });
  }

  [[nodiscard]] double invariant(double p, double y, double e, double q) const {
    const double plain = -gradient(p, y) * e;
    if (s_.loss == kind::hinge)
      return y * std::min(e, (1 - y * p) / q);
    if (s_.loss == kind::quantile)
      return std::abs(plain) < std::abs((y - p) / q) ? plain : (y - p) / q;
    if (e * q < 1e-6)
      return plain;
    if (s_.loss == kind::squared)
      return (y - p) * (1 - std::exp(-2 * e * q)) / q;
    return blend(y, [&](double c) {
      double below = -100;
      double above = 100;
      for (int round = 0; round < 60; ++round) {
        const double v = (below + above) / 2;
        (v + std::exp(v) < e * q + c * p + std::exp(c * p) ? below : above) = v;
      }
      return (c * below - p) / q;
    });
  }

  void update(const std::vector<plain_feature>& features, double p, double y, double h,
              std::size_t c) {
    if (s_.ftrl)
      follow(features, h * gradient(p, y));
    else if (h > 0 && static_cast<float>(loss(p, y)) > 0)
      descend(features, p, y, h, c);
  }

  void follow(const std::vector<plain_feature>& features, double g) {
    for (const auto& [id, x] : features) {
      slot& own = at(id);
      const double sigma = (std::sqrt(own.g + g * x * g * x) - std::sqrt(own.g)) / s_.ftrl_alpha;
      own.z += g * x - sigma * own.w;
      own.g += g * x * g * x;
      own.w = -shrink(own.z, s_.l1) / (s_.l2 + (s_.ftrl_beta + std::sqrt(own.g)) / s_.ftrl_alpha);
    }
  }

  void descend(const std::vector<plain_feature>& features, double p, double y, double h,
               std::size_t c) {
    const double rho = s_.power_t;
    const double kappa = !s_.adaptive && rho == 0.5 ? -1 : rho - 1;
    const double g = gradient(p, y);
    double n = 0;
    double q = 0;
    for (const auto& [id, x] : features) {
      slot& own = at(id);
      own.r = 1;
      if (s_.adaptive) {
        own.g += h * g * g * x * x;
        own.r = std::pow(own.g, -rho);
      }
      if (s_.normalized) {
        if (std::abs(x) > own.s && own.s > 0)
          own.w *= std::pow(x * x / (own.s * own.s), kappa);
        own.s = std::max(own.s, std::abs(x));
        n += x * x / (own.s * own.s);
        own.r *= std::pow(own.s * own.s, kappa);
      }
      q += x * x * own.r;
    }
    norms_[c] += h * n;
    weights_[c] += h;
    const double m = s_.normalized ? std::pow(norms_[c] / weights_[c], kappa) : 1;
    double e = s_.learning_rate * h * (s_.adaptive ? 1 : std::pow(t_, -rho));
    if (!s_.adaptive && !s_.normalized)
      e *= std::pow(s_.initial_t, rho);
    const double u = s_.invariant ? invariant(p, y, e, q * m) : -g * e;
    if (std::abs(g) > 1e-8) {
      contraction_ *= 1 + s_.l2 * u / g;
      gravity_ -= s_.l1 * u / g;
    }
    for (const auto& [id, x] : features)
      at(id).w += u * m * x * at(id).r / contraction_;
  }

  learn::model_settings s_;
  std::map<std::uint32_t, slot> slots_;
  double t_;
  std::vector<double> norms_, weights_;
  double gravity_ = 0;
  double contraction_ = 1;
  double low_ = 0;
  double high_ = 0;
};

}  // namespace troupe::test
