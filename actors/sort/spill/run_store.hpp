#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "actors/sort/spill/run_merger.hpp"
#include "actors/sort/spill/stored_runs.hpp"

namespace troupe::sort {

/// The runs that one part has spilled. Every call may block.
class run_store {
 public:
  /// Less leaves no room for a window of text and a merge of several runs.
  static constexpr std::uint64_t least_memory = std::uint64_t{8} << 20;

  /// Opens the file now if the user has chosen its folder, and otherwise when it is needed.
  explicit run_store(const assignment& work);

  [[nodiscard]] bool is_in_use() const { return is_in_use_; }
  [[nodiscard]] const std::vector<stored_run>& runs() const { return runs_; }
  [[nodiscard]] std::uint64_t items() const { return items_; }
  spill_file& file();

  void expect(const spill_estimate& need);

  /// Takes the first `count` items of a sorted dataset, which may be none.
  void add_run(const dataset& data, std::uint64_t count);

  /// Keeps blocks of the exchange. Those of one run must come in order.
  void receive(const dataset& data, const std::vector<parcel>& blocks);

  /// Replaces the own runs with those that were received, and returns the size of their output.
  per_output<std::uint64_t> adopt_received();

  /// A merge of all runs. If they are too many for the memory, it first merges some of them into
  /// longer ones, for which it uses the dataset.
  run_merger merger(dataset& data);

 private:
  [[nodiscard]] std::uint64_t block_cost() const;
  [[nodiscard]] run_merger merger_of(const dataset& data, std::span<const stored_run> runs);
  stored_block write(const dataset& data, const payload& items);
  void write_in_halves(const dataset& data, const payload& items, stored_run& to);
  void extend(stored_run& run, const dataset& data, std::uint64_t count);
  void discard(std::span<const stored_run> runs);
  void merge_into_one(dataset& data, std::size_t first, std::size_t count);

  const assignment& work_;
  std::optional<spill_file> file_;
  bool is_in_use_ = false;
  std::vector<stored_run> runs_;
  std::uint64_t items_ = 0;

  std::map<std::pair<std::uint32_t, std::uint32_t>, stored_run> received_;  // By part and run.
  std::uint64_t received_items_ = 0;
  per_output<std::uint64_t> received_size_{};
};

}  // namespace troupe::sort
