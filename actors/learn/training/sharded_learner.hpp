#pragma once

#include <deque>

#include "actors/learn/training/delay_ring.hpp"
#include "actors/learn/training/shard.hpp"

namespace troupe::learn {

/// A saved model's shards and their ring on one thread. It predicts what the actors do.
class sharded_learner {
 public:
  sharded_learner(model_reader& saved, const model_settings& chosen);

  batch_results predict(const example_batch& batch);

 private:
  delay_ring ring_;
  std::deque<shard> shards_;
};

}  // namespace troupe::learn
