#pragma once

#include <deque>

#include "actors/learn/ring/delay_ring.hpp"
#include "actors/learn/ring/shard.hpp"

namespace troupe::learn {

/// A saved model's shards and their ring on one thread. It predicts what the actors do.
class sharded_learner {
 public:
  sharded_learner(model_reader& saved, const model_settings& chosen) : ring_{chosen, false} {
    ring_.restore(saved.state());
    for (std::uint32_t index = 0; index < chosen.shards; ++index)
      shards_.emplace_back(chosen, index, false).restore(saved.state());
    for (auto slots = saved.next_slots(); !slots.empty(); slots = saved.next_slots())
      for (shard& each : shards_)
        load_slots(slots, each.first_slot(), each.slots());
  }

  batch_results predict(example_batch batch) {
    count_features(batch, shards_.front().chosen());
    ring_.add(batch);
    for (shard& each : shards_) {
      each.add(batch);
      while (const std::optional<shard_predictions> partial = each.advance())
        ring_.add({&*partial, 1});
    }
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): no shard waits for feedback
    return ring_.take_finished().value();
  }

 private:
  delay_ring ring_;
  std::deque<shard> shards_;
};

}  // namespace troupe::learn
