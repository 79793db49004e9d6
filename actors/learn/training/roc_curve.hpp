#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "actors/learn/model/linear_learner.hpp"

namespace troupe::learn {

/// The predictions of one pass, for `auc`. They take 4 bytes each.
struct roc_curve {
  std::array<std::vector<float>, 2> by_label;  ///< The labels above 0 come second.

  void add(const example_batch& batch, const batch_results& results, bool only_held_out) {
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (const auto& header = batch[i].header;
          header.labelled() && (!only_held_out || batch.held_out(i)))
        by_label[header.label > 0 ? 1 : 0].push_back(results.outcomes[i].prediction);
    }
  }

  /// The chance that a positive scores above a negative, a tie counting half. It needs one of each,
  /// and forgets all.
  std::optional<double> take_area() {
    auto [negatives, positives] = std::exchange(by_label, {});
    if (negatives.empty() || positives.empty())
      return std::nullopt;
    std::ranges::sort(negatives);
    std::ranges::sort(positives);
    long double half_pairs = 0;
    std::size_t below = 0;
    std::size_t not_above = 0;
    for (const float score : positives) {
      while (below < negatives.size() && negatives[below] < score)
        ++below;
      while (not_above < negatives.size() && negatives[not_above] <= score)
        ++not_above;
      half_pairs += below + not_above;
    }
    return static_cast<double>(half_pairs) /
           static_cast<double>(2.0L * negatives.size() * positives.size());
  }
};

}  // namespace troupe::learn
