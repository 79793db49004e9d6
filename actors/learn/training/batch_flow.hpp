#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "actors/learn/replicas/averaging.hpp"
#include "base/formats/bytes/text_blocks.hpp"

namespace troupe::learn {

/// A batch's way through the broker. It arrives in any order, flies to the learner in file order,
/// lands with its results, and is scored. One thread at a time may use it.
class batch_flow {
 public:
  batch_flow() = default;

  /// `window` is the bytes that the batches may take until they are scored, and `scores` is how
  /// many the results hold for each example.
  batch_flow(std::size_t window, std::size_t scores) : window_{window}, scores_{scores} {}

  /// How many blocks may have been dealt in all.
  [[nodiscard]] std::uint64_t allowed() const {
    return scored_ + std::max<std::size_t>(window_ / batch_cost_, 1);
  }

  void accept(example_batch batch) {
    // A batch's size is known only once it is parsed, so the largest recent one stands for the
    // next.
    const std::size_t cost = batch.bytes() + batch.notes.bytes_elsewhere +
                             batch.size() * (sizeof(outcome) + scores_ * sizeof(float));
    batch_cost_ = std::max({cost, batch_cost_ / 4 * 3, formats::default_block_size});
    early_.emplace(batch.block, std::move(batch));
  }

  /// Starts the next batch's flight, or returns null if it has not come or the learner has enough.
  example_batch* launch() {
    if (flights_.size() == most_at_learner || !early_.contains(launched_))
      return nullptr;
    return &flights_.emplace_back(flight{std::move(early_.extract(launched_++).mapped())}).batch;
  }

  /// Shares out the latest flight, whose first example has the number `first` in its pass.
  std::vector<std::pair<std::uint32_t, example_batch>> share_out(std::uint64_t first,
                                                                 std::uint32_t replicas) {
    flight& latest = flights_.back();
    const std::size_t size = latest.batch.size();
    latest.awaited = deal_examples(first, size, replicas);
    latest.results = {shared_array<outcome>{size}, shared_array<float>{size * scores_}};
    std::vector<std::pair<std::uint32_t, example_batch>> shares;
    shares.reserve(latest.awaited.size());
    for (const auto& [replica, runs] : latest.awaited)
      shares.emplace_back(replica, latest.batch.select(runs));
    return shares;
  }

  /// Takes a replica's results for its share of a block, or all results if it was not shared out.
  void collect(std::uint64_t block, std::uint32_t replica, const batch_results& results) {
    flight& whole = flights_.at(block - oldest());
    if (whole.results)
      scatter_results(results, whole.awaited.extract(replica).mapped(), *whole.results);
    else
      whole.results = results;
  }

  /// The oldest block in flight, or else the next to fly.
  [[nodiscard]] std::uint64_t oldest() const { return launched_ - flights_.size(); }

  /// The oldest batch in flight, once all its results have come.
  std::optional<std::pair<example_batch, batch_results>> take_finished() {
    if (flights_.empty())
      return std::nullopt;
    flight& first = flights_.front();
    if (!first.results || !first.awaited.empty())
      return std::nullopt;
    std::pair finished{std::move(first.batch), std::move(*first.results)};
    flights_.pop_front();
    return finished;
  }

  void count_scored() { ++scored_; }
  [[nodiscard]] std::uint64_t scored() const { return scored_; }

  /// Whether every batch that was launched has been scored.
  [[nodiscard]] bool still() const { return scored_ == launched_; }

 private:
  struct flight {
    example_batch batch;
    std::optional<batch_results> results;
    std::map<std::uint32_t, example_runs> awaited;  // By replica.
  };

  /// Enough that the learner has its next batch while its answer to the last one is on the way.
  static constexpr std::size_t most_at_learner = 4;

  std::size_t window_ = 0;
  std::size_t scores_ = 0;
  std::size_t batch_cost_ = 8 * formats::default_block_size;
  std::map<std::uint64_t, example_batch> early_;
  std::deque<flight> flights_;
  std::uint64_t launched_ = 0;
  std::uint64_t scored_ = 0;
};

}  // namespace troupe::learn
