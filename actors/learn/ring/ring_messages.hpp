#pragma once

// What shards and the delay ring tell each other. Both kinds cover consecutive examples, and go on
// where the previous one ended. With classes, an example has one number for each.

#include <cstdint>
#include <map>
#include <vector>

#include <troupe/buffer.hpp>

namespace troupe::learn {

struct shard_predictions {
  std::uint32_t shard = 0;
  shared_array<float> predictions;

  void serialize(auto& archive) { archive(shard, predictions); }
};

/// Those of one shard stand in their order.
struct prediction_bundle {
  std::vector<shard_predictions> parts;

  void serialize(auto& archive) { archive(parts); }
};

struct ring_feedback {
  shared_array<float> predictions;  ///< The global ones.

  /// For backprop, by shard: the factors for the examples' importance.
  std::map<std::uint32_t, shared_array<float>> gains;

  void serialize(auto& archive) { archive(predictions, gains); }
};

}  // namespace troupe::learn
