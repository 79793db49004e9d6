#pragma once

// What shards and the delay ring tell each other. Both kinds cover consecutive examples, and go on
// where the sender's previous one ended.

#include <cstdint>

#include <troupe/buffer.hpp>

namespace troupe::learn {

struct shard_predictions {
  std::uint32_t shard = 0;
  shared_array<float> predictions;
  shared_array<std::uint64_t> features;  ///< Of each whole example. Only shard 0 sends them.

  void serialize(auto& archive) { archive(shard, predictions, features); }
};

struct ring_feedback {
  shared_array<float> predictions;  ///< The global ones.
  shared_array<float> gains;  ///< For backprop: each example's factors for the shards' importance.

  void serialize(auto& archive) { archive(predictions, gains); }
};

}  // namespace troupe::learn
