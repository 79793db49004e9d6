#pragma once

// The arithmetic of `--average`: who learns which examples, and how the replicas are merged.

#include <cstdint>
#include <map>
#include <vector>

#include "actors/learn/model/linear_learner.hpp"

namespace troupe::learn {

/// Runs of a batch's examples, each as its first example and a count.
using example_runs = std::vector<std::pair<std::size_t, std::size_t>>;

/// Which replica learns which examples of a batch that starts with example `first` of its pass.
/// Replicas take turns by the examples' numbers, so the layout of the file does not matter.
std::map<std::uint32_t, example_runs> deal_examples(std::uint64_t first, std::size_t count,
                                                    std::uint32_t replicas);

/// Puts one replica's results where its examples stand in the whole batch.
void scatter_results(const batch_results& part, const example_runs& runs, batch_results& whole);

/// A slot's part in a mean that is weighted by the sums of squared gradients. A replica that has
/// seen little of a feature thus has little say in its weight.
struct weighted_slot {
  double weights;
  double gradients;
  double squared_gradients;
  double scale;
};

shared_array<weighted_slot> weigh_slots(std::span<const slot> slots);
shared_array<weighted_slot> add_weighted(std::span<const weighted_slot> left,
                                         std::span<const weighted_slot> right);
void adopt_means(std::span<const weighted_slot> totals, std::span<slot> slots);

}  // namespace troupe::learn
