#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "actors/learn/model/interactions.hpp"
#include "actors/learn/model/model_file.hpp"
#include "actors/learn/model/update.hpp"
#include "actors/learn/ring/ring_messages.hpp"

namespace troupe::learn {

/// The first slot of a shard's range. Shard `shards` starts at the end of the table.
std::uint64_t first_slot_of(const model_settings& chosen, std::uint64_t shard);

/// A learner that holds one range of the slots, and sees only the features that fall in it.
///
/// Feedback for an example is applied after the example `delay` places later has been predicted,
/// and before the next one is. A shard waits rather than go on without it, so its results do not
/// depend on when anything arrives. One thread at a time may use it.
class shard {
 public:
  /// This shard's features of one example, with ids counted from its first slot.
  struct own_features {
    std::vector<std::uint32_t> ids;
    std::vector<float> values;
    std::vector<std::size_t> piece_ends;

    [[nodiscard]] std::size_t size() const { return piece_ends.back(); }
    [[nodiscard]] auto pieces() const;
  };

  /// What the delayed step needs to know of an example.
  struct trace {
    bool learns = false;
    float label = 0;
    float importance = 0;
    float base = 0;
    float prediction = 0;  ///< Not clipped.
    double share = 1;
    own_features features;
    std::vector<float> changes;  ///< What the first step did to each weight, for corrective.
    float global = 0;            ///< This and the next are the feedback, once that has come.
    float gain = 1;

    void serialize(auto& archive) {
      archive(learns, label, importance, base, prediction, share, features.ids, features.values,
              features.piece_ends, changes, global, gain);
    }
  };

  shard(const model_settings& chosen, std::uint32_t index, bool training);

  void add(example_batch batch);
  void add(const ring_feedback& feedback);

  /// Predicts some more examples, or returns nothing if that needs more examples or feedback.
  std::optional<shard_predictions> advance();

  /// How many examples it can predict without feedback.
  [[nodiscard]] std::size_t lookahead() const {
    return takes_feedback_ ? std::size_t{settings_.delay} + 1 : SIZE_MAX;
  }

  /// Applies the outstanding feedback, all of which must have arrived, and decays the rate.
  void end_pass(double decay);

  [[nodiscard]] std::uint64_t first_slot() const { return first_; }
  [[nodiscard]] std::span<slot> slots() { return weights_.slots(); }

  [[nodiscard]] setting_list saved_state() const;
  void restore(const setting_list& state);

  /// For checkpoints, once every example is predicted and its feedback has come: the delayed steps
  /// that are still to be taken, oldest first, and the rest of the state but for the slots.
  [[nodiscard]] const std::deque<trace>& delayed() const { return traces_; }

  /// Returns false if this shard cannot have saved it.
  [[nodiscard]] bool restore_delayed(trace past);

  void serialize(auto& archive) { archive(range_, sums_, rate_); }

  [[nodiscard]] bool is_sound() const { return range_.is_sound(); }

  interactions& products() { return interactions_; }

 private:
  std::uint64_t select_features(const example_view& example);
  void keep_own(feature_span features);
  [[nodiscard]] float score(const own_features& features, float base) const;
  float predict(const example_view& example, bool learns, std::uint64_t& features);
  void apply_oldest_feedback();
  void take_delayed_step(const trace& past);

  model_settings settings_;
  std::uint32_t index_;
  bool training_;
  bool takes_feedback_;
  std::uint64_t first_;
  weights weights_;
  interactions interactions_;
  prediction_range range_;
  running_sums sums_;
  double rate_;

  std::deque<example_batch> batches_;
  std::size_t next_example_ = 0;
  own_features current_;
  std::deque<trace> traces_;
  std::size_t answered_ = 0;  // The oldest traces, which have their feedback.
  trace spare_;               // The last finished trace, whose memory the next one reuses.
};

}  // namespace troupe::learn
