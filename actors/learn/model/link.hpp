#pragma once

// From a model's scores to what the user is given.

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "actors/learn/model/settings.hpp"

namespace troupe::learn {

/// What `-p` writes for an `outcome::prediction`, unless it writes probabilities.
inline float output_value(const model_settings& chosen, float prediction) {
  if (chosen.binary)
    return prediction > 0 ? 1 : -1;
  if (chosen.logistic_link && chosen.classes == 0)
    return static_cast<float>(1 / (1 + std::exp(-double{prediction})));
  return prediction;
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
