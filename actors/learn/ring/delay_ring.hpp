#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "actors/learn/model/linear_learner.hpp"
#include "actors/learn/model/update.hpp"
#include "actors/learn/ring/ring_messages.hpp"

namespace troupe::learn {

/// Holds each example until every shard has predicted it, and then forms the global prediction.
///
/// Under the global rule that is the shards' sum. Otherwise it comes from the combiner, a small
/// learner whose features are the shards' predictions. It is made before anything has learned from
/// the example's label. One thread at a time may use it.
class delay_ring {
 public:
  delay_ring(const model_settings& chosen, bool training);

  /// Batches come in file order, and each before any prediction for it.
  void add(example_batch batch);

  /// Returns feedback for every shard if this completes some examples and the rule needs any.
  std::optional<ring_feedback> add(const shard_predictions& partial);

  /// The results of the oldest batch, once it is complete. It then leaves the ring.
  std::optional<batch_results> take_finished();

  void end_pass(double decay) { rate_ *= decay; }

  [[nodiscard]] setting_list saved_state() const;
  void restore(const setting_list& state);

  /// For checkpoints, while the ring holds no batch.
  void serialize(auto& archive) {
    archive(range_, sums_, rate_);
    for (slot& each : combiner_.slots())
      archive(each.weight, each.gradients, each.scale);
  }

  [[nodiscard]] bool is_sound() const { return range_.is_sound(); }

 private:
  struct entry {
    example_batch batch;
    batch_results results;
    std::size_t combined = 0;
  };

  /// Takes each shard's next prediction. Fills in `gains` unless that is null.
  float combine(entry& current, float* gains);

  model_settings settings_;
  model_settings combiner_settings_;
  bool training_;
  weights combiner_;
  prediction_range range_;
  running_sums sums_;
  double rate_;

  std::deque<entry> entries_;
  std::vector<std::deque<float>> predictions_;  // By shard, from the first example not combined.
  std::deque<std::uint64_t> features_;
  std::vector<std::uint32_t> ids_;
  std::vector<float> values_;
};

}  // namespace troupe::learn
