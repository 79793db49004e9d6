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
/// the example's label. Each class has a combiner of its own. One thread at a time may use it.
class delay_ring {
 public:
  delay_ring(const model_settings& chosen, bool training, bool wants_raw = true);

  /// Batches come in file order, and each before any prediction for it. They need no features, but
  /// those must have been counted.
  void add(example_batch batch);

  /// Returns feedback for every shard if this completes some examples and the rule needs any.
  std::optional<ring_feedback> add(std::span<const shard_predictions> parts);

  /// The results of the oldest batch, once it is complete. It then leaves the ring.
  std::optional<batch_results> take_finished();

  void end_pass(double decay) { rate_ *= decay; }

  [[nodiscard]] setting_list saved_state() const;
  void restore(const setting_list& state);

  /// For checkpoints, while the ring holds no batch.
  void serialize(auto& archive) {
    archive(range_);
    for (running_sums& each : sums_)
      archive(each);
    archive(rate_);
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

  /// Each takes the shards' predictions at position `at`, and fills in the feedback there. Unless
  /// `lesson` is null, the combiner then learns from its prediction.
  void combine_example(entry& current, std::size_t at, ring_feedback& feedback);
  float combine_score(std::uint32_t score, std::size_t at, const step_request* lesson);

  [[nodiscard]] std::string name_of(std::size_t slot, const char* field) const;

  model_settings settings_;
  model_settings combiner_settings_;
  bool training_;
  std::size_t kept_scores_;
  weights combiner_;
  prediction_range range_;
  std::vector<running_sums> sums_;
  double rate_;

  std::deque<entry> entries_;
  std::vector<std::vector<float>> predictions_;  // By shard, from the first example not combined.
  std::vector<float*> gains_;                    // By shard, in the feedback that is being made.
  std::vector<float> scores_;
  std::vector<std::uint32_t> ids_;
  std::vector<float> values_;
};

}  // namespace troupe::learn
