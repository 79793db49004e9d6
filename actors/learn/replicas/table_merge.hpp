#pragma once

// The merge of `merge_every`: an all-reduce of only those slots that have changed.

#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "actors/learn/model/model_file.hpp"

namespace troupe::learn {

/// The sum over some replicas of what they hold besides their slots.
struct replica_totals {
  bool learned = false;  ///< Since the last merge.
  prediction_range range;
  std::vector<running_sums> sums;
  penalties pending;

  static replica_totals of(linear_learner& replica, bool learned);
  static replica_totals add(replica_totals left, const replica_totals& right);

  void serialize(auto& archive) { archive(learned, range, sums, pending); }
};

struct merge_message {
  std::uint32_t to = 0;  ///< A replica.
  std::uint64_t step = 0;
  buffer slots;

  void serialize(auto& archive) { archive(to, step, slots); }
};

/// One replica's side of all its merges. They leave every replica with the same model.
///
/// A slot's weight becomes the mean over the replicas that changed it, weighted by their sums of
/// squared gradients. The replicas add up by recursive halving, and spread the result by recursive
/// doubling. So each sends 2 log N messages for a piece of the table, and about as many bytes as
/// any other. One thread at a time may use it.
class table_merge {
 public:
  table_merge(linear_learner& replica, std::uint32_t number, std::uint32_t replicas);

  /// Takes the totals of all replicas.
  void begin(const replica_totals& all);

  /// A message may come before its merge has begun here.
  void accept(merge_message message) { arrived_.emplace(message.step, std::move(message.slots)); }

  /// Goes as far as it can without another message, and returns those to send.
  std::vector<merge_message> advance();

  [[nodiscard]] bool is_merging() const { return is_merging_; }

  /// The sums for a slot that some replicas have changed.
  struct changed_slot {
    std::uint32_t index;
    float weight;  ///< The weighted mean, as is the next.
    float gradients;
    float scale;
    float say;  ///< The sum of the weights in those means.
  };

 private:
  enum class action {
    send_changes,
    send_lower_half,
    send_upper_half,
    add_changes,
    conclude,
    send_merged,
    append_merged
  };

  /// The two ends of a message have the same `number`.
  struct step {
    action what;
    std::uint32_t partner = 0;
    std::uint32_t number = 0;
  };

  static std::vector<step> steps_of(std::uint32_t number, std::uint32_t replicas);
  [[nodiscard]] std::span<slot> piece() const;
  void collect_changes();
  bool perform(const step& next, std::vector<merge_message>& outgoing);
  void adopt_merged();

  linear_learner* replica_;
  std::uint32_t replicas_;
  std::vector<step> steps_;
  std::map<std::uint64_t, buffer> arrived_;

  bool is_merging_ = false;
  penalties mean_penalties_;
  std::uint64_t first_ = 0;   // Of the piece of the table.
  std::uint64_t pieces_ = 0;  // Those of all merges so far.
  std::size_t next_step_ = 0;
  std::uint64_t low_ = 0;  // The range that this replica still adds up.
  std::uint64_t high_ = 0;
  shared_array<changed_slot> changes_;  // By rising index.
  shared_array<stored_slot> merged_;
};

}  // namespace troupe::learn
