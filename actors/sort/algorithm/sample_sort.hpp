#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "actors/sort/algorithm/dataset.hpp"
#include "actors/sort/algorithm/splitters.hpp"
#include "actors/sort/spill/run_sender.hpp"

namespace troupe::sort {

/// What all parts have, after each has sorted its own.
struct census {
  std::uint64_t items = 0;
  std::uint64_t blocks = 0;   ///< On the disk.
  std::uint64_t holders = 0;  ///< No later part has an item.

  static payloads add(const payloads& left, const payloads& right);

  void serialize(auto& archive) { archive(items, blocks, holders); }
};

/// One part's steps of a sort, in their order. Calls come one at a time, and may block.
///
/// If any part has spilled, all do. The search for splitters then counts blocks instead of items.
class sample_sort {
 public:
  sample_sort(const assignment& work, dataset& data, run_store& store)
      : work_{work}, data_{data}, store_{store} {}

  void sort();
  void spill_rest();
  [[nodiscard]] payloads own_census() const;

  // The splitters, among the first `team` parts.

  void begin_search(const census& all, std::size_t team);
  [[nodiscard]] bool has_splitters() const { return search_->is_over(); }
  payloads draw_probes();
  payloads count_before(const payloads& probes);
  static payloads add_counts(const payloads& left, const payloads& right);
  void narrow(const payloads& ranks);

  // The exchange in memory. Empty runs are left out.

  [[nodiscard]] std::vector<parcel> cut() const;
  void merge(std::vector<parcel> runs);

  // The exchange from disk to disk.

  std::optional<delivery> next_delivery();
  void receive(const std::vector<parcel>& blocks) { store_.receive(data_, blocks); }
  void adopt_received() { spilled_size_ = store_.adopt_received(); }

  // The result

  [[nodiscard]] std::uint64_t items() const { return in_memory_ + store_.items(); }

  /// What the batches will add to the dataset's output. It is known only after an exchange.
  [[nodiscard]] per_output<std::uint64_t> spilled_size() const { return spilled_size_; }

  /// Puts the next spilled items into the dataset, or returns false. After that it starts again.
  bool merge_next_batch();

 private:
  [[nodiscard]] run_cut cut_at(const splitter_search::border& border, std::uint64_t total) const;

  const assignment& work_;
  dataset& data_;
  run_store& store_;
  std::uint64_t in_memory_ = 0;
  std::unique_ptr<splitter_search> search_;
  std::vector<block_place> blocks_;
  std::optional<run_sender> sender_;
  per_output<std::uint64_t> spilled_size_{};
  std::optional<run_merger> merger_;
};

}  // namespace troupe::sort
