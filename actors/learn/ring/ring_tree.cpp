#include "actors/learn/ring/ring_tree.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace troupe::learn {

ring_tree::ring_tree(int instance, std::size_t instances, std::uint32_t parts)
    : instance_{instance}, instances_{std::min<std::size_t>(instances, parts)} {
  for (const int child : {2 * instance + 2, 2 * instance + 3}) {
    if (std::cmp_less(child, instances_))
      children_.push_back(child);
  }
  for (std::uint32_t part = 0; part < parts; ++part) {
    if (holds(instance, part))
      counts_[part] = 0;
  }
}

bool ring_tree::holds(int top, std::uint32_t part) const {
  auto at = static_cast<int>(part % instances_);
  while (at > top)
    at = parent_of(at);
  return at == top;
}

ring_feedback ring_tree::share_of(int child, const ring_feedback& feedback) const {
  ring_feedback share{feedback.predictions};
  for (const auto& entry : feedback.gains) {
    if (holds(child, entry.first))
      share.gains.insert(entry);
  }
  return share;
}

std::optional<prediction_bundle> ring_tree::gather(const prediction_bundle& more) {
  for (const shard_predictions& part : more.parts) {
    counts_.at(part.shard) += part.predictions.size();
    waiting_.parts.push_back(part);
  }
  const std::uint64_t least = std::ranges::min(std::views::values(counts_));
  if (std::exchange(complete_, least) == least)
    return std::nullopt;
  return std::exchange(waiting_, {});
}

}  // namespace troupe::learn
