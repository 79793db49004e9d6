#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "actors/learn/ring/ring_messages.hpp"

namespace troupe::learn {

/// One node of the binary tree in which the broker and the learner's instances talk. Predictions go
/// up side by side and are never added on the way, so the tree's shape changes no result.
class ring_tree {
 public:
  /// The root, which stands for the broker.
  static constexpr int root = -1;

  ring_tree() = default;

  /// Part p of the model lives on instance `p % instances`.
  ring_tree(int instance, std::size_t instances, std::uint32_t parts);

  [[nodiscard]] int parent() const { return parent_of(instance_); }
  [[nodiscard]] const std::vector<int>& children() const { return children_; }

  /// What the subtree of a child needs of the feedback.
  [[nodiscard]] ring_feedback share_of(int child, const ring_feedback& feedback) const;

  /// Returns all that is waiting, once every shard of this node's subtree has got further.
  std::optional<prediction_bundle> gather(const prediction_bundle& more);

 private:
  static int parent_of(int instance) { return instance / 2 - 1; }
  [[nodiscard]] bool holds(int top, std::uint32_t part) const;

  int instance_ = root;
  std::size_t instances_ = 1;
  std::vector<int> children_;
  std::map<std::uint32_t, std::uint64_t> counts_;  // The predictions of each shard so far.
  std::uint64_t complete_ = 0;
  prediction_bundle waiting_;
};

}  // namespace troupe::learn
