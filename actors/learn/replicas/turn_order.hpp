#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "actors/learn/replicas/round_plan.hpp"
#include "actors/learn/training/score_keeper.hpp"

namespace troupe::learn {

/// What a replica tells the broker of a block that it has learned.
struct turn_report {
  example_batch examples;  ///< Only its number and notes, unless an output needs more.
  batch_results results;   ///< Empty in that case.
  block_score score;

  void serialize(auto& archive) { archive(examples, results, score); }
};

/// The broker's side of one pass under `merge_every`. It puts the replicas' reports in a fixed
/// order, and says how far readers and replicas may go. One thread at a time may use it.
class turn_order {
 public:
  /// `window` is the bytes that the blocks of each replica may take until they are scored.
  turn_order(const round_plan& plan, std::size_t window, std::uint64_t first_turn)
      : plan_{plan},
        window_{window},
        block_cost_{8 * plan.block_size()},
        turns_(plan.replicas, unknown),
        next_{first_turn * plan.replicas},
        scored_turn_{first_turn},
        round_end_{first_turn} {}

  void accept(turn_report report) {
    block_cost_ = std::max<std::size_t>(
        {report.examples.notes.bytes_elsewhere, block_cost_ / 4 * 3, plan_.block_size()});
    early_.emplace(report.examples.block, std::move(report));
  }

  /// The replica's input has this many turns in all.
  void end(std::uint32_t replica, std::uint64_t turns) {
    turns_[replica] = turns;
    longest_ = std::max(longest_, turns);
    ++ended_;
  }

  /// The next report to score, if it has come.
  std::optional<turn_report> take() {
    for (; !is_round_over(); ++next_) {
      if (auto found = early_.extract(next_)) {
        ++next_;
        ++being_scored_;
        return std::move(found.mapped());
      }
      if (turn() < turns_[plan_.replica_of(next_)])
        break;
    }
    return std::nullopt;
  }

  void count_scored(std::uint64_t block) {
    scored_turn_ = plan_.turn_of(block);
    --being_scored_;
  }

  /// The turns that the readers may have dealt, if that is enough above the last answer to be worth
  /// a message to each.
  std::optional<std::uint64_t> allow_more() {
    const std::uint64_t ahead = std::max<std::size_t>(window_ / block_cost_, 2);
    const std::uint64_t allowed = (being_scored_ > 0 ? scored_turn_ : turn()) + ahead;
    return allowed > allowed_ + ahead / 4 ? std::optional{allowed_ = allowed} : std::nullopt;
  }

  /// The first turn of another round and the turn after it, if the last is over and the pass not.
  std::optional<std::pair<std::uint64_t, std::uint64_t>> start_round() {
    if (!is_round_over() || is_exhausted())
      return std::nullopt;
    return std::pair{turn(), round_end_ += plan_.turns_per_round()};
  }

  /// Whether every round that was started has been scored.
  [[nodiscard]] bool still() const { return is_round_over() && being_scored_ == 0; }
  [[nodiscard]] bool is_pass_over() const { return still() && is_exhausted(); }

  /// Where the next round starts.
  [[nodiscard]] std::uint64_t round_end() const { return round_end_; }

 private:
  static constexpr std::uint64_t unknown = UINT64_MAX;

  [[nodiscard]] std::uint64_t turn() const { return plan_.turn_of(next_); }
  [[nodiscard]] bool is_exhausted() const { return ended_ == plan_.replicas && turn() >= longest_; }
  [[nodiscard]] bool is_round_over() const { return turn() == round_end_ || is_exhausted(); }

  round_plan plan_;
  std::size_t window_;
  std::size_t block_cost_;
  std::vector<std::uint64_t> turns_;  // By replica.
  std::uint32_t ended_ = 0;
  std::uint64_t longest_ = 0;
  std::map<std::uint64_t, turn_report> early_;
  std::uint64_t next_;  // The number of the block.
  std::size_t being_scored_ = 0;
  std::uint64_t scored_turn_;
  std::uint64_t allowed_ = 0;
  std::uint64_t round_end_;
};

}  // namespace troupe::learn
