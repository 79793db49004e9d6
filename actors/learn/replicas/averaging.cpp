#include "actors/learn/replicas/averaging.hpp"

#include <algorithm>

namespace troupe::learn {

namespace {

/// Part of the results: changing it changes every averaged model.
constexpr std::uint64_t run_length = 256;

}  // namespace

std::map<std::uint32_t, example_runs> deal_examples(std::uint64_t first, std::size_t count,
                                                    std::uint32_t replicas) {
  std::map<std::uint32_t, example_runs> dealt;
  for (std::size_t at = 0; at < count;) {
    const std::uint64_t number = first + at;
    const std::size_t length = std::min(count - at, run_length - number % run_length);
    dealt[static_cast<std::uint32_t>(number / run_length % replicas)].emplace_back(at, length);
    at += length;
  }
  return dealt;
}

void scatter_results(const batch_results& part, const example_runs& runs, batch_results& whole) {
  const std::size_t width = part.raw.size() / part.outcomes.size();
  std::size_t from = 0;
  for (const auto& [first, count] : runs) {
    std::copy_n(&part.outcomes[from], count, &whole.outcomes[first]);
    std::copy_n(part.raw.data() + from * width, count * width, whole.raw.data() + first * width);
    from += count;
  }
}

shared_array<weighted_slot> weigh_slots(std::span<const slot> slots) {
  shared_array<weighted_slot> weighted{slots.size()};
  std::ranges::transform(slots, weighted.begin(), [](const slot& each) {
    const double say = each.gradients;
    return weighted_slot{say * each.weight, say, say * say, each.scale};
  });
  return weighted;
}

shared_array<weighted_slot> add_weighted(std::span<const weighted_slot> left,
                                         std::span<const weighted_slot> right) {
  shared_array<weighted_slot> sums{left.size()};
  std::ranges::transform(left, right, sums.begin(), [](const auto& a, const auto& b) {
    return weighted_slot{a.weights + b.weights, a.gradients + b.gradients,
                         a.squared_gradients + b.squared_gradients, std::max(a.scale, b.scale)};
  });
  return sums;
}

void adopt_means(std::span<const weighted_slot> totals, std::span<slot> slots) {
  for (std::size_t i = 0; i < slots.size(); ++i) {
    // The gradients get the weighted mean too. Their sum would count earlier passes once for each
    // replica, and the rates would collapse.
    if (const weighted_slot& total = totals[i]; total.gradients > 0)
      slots[i] = {static_cast<float>(total.weights / total.gradients),
                  static_cast<float>(total.squared_gradients / total.gradients),
                  static_cast<float>(total.scale), 0};
  }
}

}  // namespace troupe::learn
