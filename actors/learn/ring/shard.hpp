#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "actors/learn/model/interactions.hpp"
#include "actors/learn/model/model_file.hpp"
#include "actors/learn/ring/ring_messages.hpp"
#include "actors/learn/ring/shard_input.hpp"

namespace troupe::learn {

/// A learner that holds one range of the slots, and sees only the features that fall in it.
///
/// Feedback for an example is applied after the example `delay` places later has been predicted,
/// and before the next one is. A shard waits rather than go on without it, so its results do not
/// depend on when anything arrives. One thread at a time may use it.
class shard {
 public:
  /// This shard's features of one example, with rows counted from its first.
  struct own_features {
    std::vector<std::uint32_t> ids;
    std::vector<float> values;
    std::vector<std::size_t> piece_ends;

    [[nodiscard]] std::size_t size() const { return piece_ends.back(); }
    [[nodiscard]] auto pieces() const;
  };

  struct traced_score {
    float prediction = 0;  ///< Not clipped.
    float global = 0;      ///< This and the next are the feedback, once that has come.
    float gain = 1;

    void serialize(auto& archive) { archive(prediction, global, gain); }
  };

  /// What the delayed step needs to know of an example.
  struct trace {
    bool learns = false;
    float label = 0;
    float importance = 0;
    float base = 0;
    double share = 1;
    own_features features;
    std::vector<float> changes;  ///< For corrective: what the first step did, class by class.
    std::vector<traced_score> scores = std::vector<traced_score>(1);

    /// For a model without classes.
    void serialize(auto& archive) {
      traced_score& first = scores.front();
      archive(learns, label, importance, base, first.prediction, share, features.ids,
              features.values, features.piece_ends, changes, first.global, first.gain);
    }
  };

  struct trace_of_classes {
    trace held;

    void serialize(auto& archive) { archive(held, held.scores); }
  };

  shard(const model_settings& chosen, std::uint32_t index, bool training);

  /// `holdout` is as in a batch.
  void add(std::shared_ptr<const shard_input> input, shared_array<std::uint8_t> holdout);
  void add(const example_batch& batch);
  void add(const ring_feedback& feedback);

  /// Predicts some more examples, or returns nothing if that needs more examples or feedback.
  std::optional<shard_predictions> advance();

  /// How many examples it can predict without feedback.
  [[nodiscard]] std::size_t lookahead() const {
    return takes_feedback_ ? std::size_t{settings_.delay} + 1 : SIZE_MAX;
  }

  /// Applies the outstanding feedback, all of which must have arrived, folds the penalties into
  /// the weights and decays the rate.
  void end_pass(double decay);

  [[nodiscard]] const model_settings& chosen() const { return settings_; }
  [[nodiscard]] std::uint64_t first_slot() const { return layout_.first_slot(index_); }
  [[nodiscard]] std::span<slot> slots() { return rule_.table.slots(); }

  [[nodiscard]] setting_list saved_state() const;
  void restore(const setting_list& state);

  /// For checkpoints, once every example is predicted and its feedback has come: the delayed steps
  /// that are still to be taken, oldest first, and the rest of the state but for the slots.
  [[nodiscard]] const std::deque<trace>& delayed() const { return traces_; }

  /// Returns false if this shard cannot have saved it.
  [[nodiscard]] bool restore_delayed(trace past);

  void serialize(auto& archive) {
    archive(range_);
    for (running_sums& each : rule_.sums)
      archive(each);
    archive(rate_);
    if (rule_.is_penalised())
      archive(rule_.pending);
  }

  [[nodiscard]] bool is_sound() const { return range_.is_sound(); }

  interactions& products() { return interactions_; }

 private:
  struct queued_input {
    std::shared_ptr<const shard_input> input;
    shared_array<std::uint8_t> holdout;
  };

  /// What a shard needs of an example besides its own features.
  struct example_head {
    float label;
    float importance;
    float base;
    std::uint32_t features;  // Of the whole example, if the rule needs them.
  };

  /// Each puts the example's own features in `current_`.
  example_head select_features(const example_view& example);
  example_head copy_features(const shard_input& input, std::size_t example);

  std::size_t make_room(std::size_t count);
  void keep_own(feature_span features);
  void add_constant();

  void score(const own_features& features, float base);
  void predict(const example_head& head, bool learns, float* predictions);
  void take_first_step(const example_head& head, trace* kept);
  void apply_oldest_feedback();
  void take_delayed_step(const trace& past, std::uint32_t score);
  void fold_penalties();

  model_settings settings_;
  shard_layout layout_;
  std::uint32_t index_;
  bool training_;
  bool takes_feedback_;
  std::uint64_t rows_;
  row_range own_rows_;
  std::uint32_t constant_row_;
  regressor rule_;
  interactions interactions_;
  prediction_range range_;
  double rate_;

  std::deque<queued_input> inputs_;
  std::size_t next_example_ = 0;
  std::vector<float> scores_;
  own_features current_;
  std::deque<trace> traces_;
  std::size_t answered_ = 0;  // The oldest traces, which have their feedback.
  trace spare_;               // The last finished trace, whose memory the next one reuses.
};

}  // namespace troupe::learn
