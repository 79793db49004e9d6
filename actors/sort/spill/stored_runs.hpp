#pragma once

// Sorted runs on the disk, and places in their merged order.

#include <algorithm>
#include <compare>
#include <cstdint>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "actors/sort/algorithm/splitters.hpp"
#include "actors/sort/spill/spill_file.hpp"

namespace troupe::sort {

struct stored_block {
  std::string key;  ///< Of its first item.
  spill_file::extent where;
  std::uint64_t cost = 0;  ///< Its bytes, and the dataset's overhead for its items.
};

using stored_run = std::vector<stored_block>;

/// Runs follow the input, so of equal items, that of the lower place comes first.
struct block_place {
  std::size_t run = 0;
  std::size_t block = 0;

  std::strong_ordering operator<=>(const block_place&) const = default;

  [[nodiscard]] const stored_block& in(std::span<const stored_run> runs) const {
    return runs[run][block];
  }
};

/// A place in the merged order. By default, it is the start.
struct run_cut {
  std::string key{};
  block_place ties{};  ///< Equal keys come before the cut in the blocks before this one.
  bool is_end = false;

  static run_cut before(block_place place, std::span<const stored_run> runs) {
    return {place.in(runs).key, place};
  }

  [[nodiscard]] bool follows(const std::string& other, block_place place) const {
    return is_end || std::tie(other, place) < std::tie(key, ties);
  }

  /// How many of the items of the block at `place` come before the cut.
  [[nodiscard]] std::uint64_t count_in(const dataset& data, const payload& items,
                                       block_place place) const {
    return count_leading(items.count,
                         [&](std::uint64_t at) { return follows(data.key_in(items, at), place); });
  }
};

/// All blocks, in the order in which a merge reaches them.
inline std::vector<block_place> blocks_in_order(std::span<const stored_run> runs) {
  std::vector<block_place> order;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    for (std::size_t block = 0; block < runs[run].size(); ++block)
      order.push_back({run, block});
  }
  std::ranges::stable_sort(order, {},
                           [runs](block_place place) -> auto& { return place.in(runs).key; });
  return order;
}

}  // namespace troupe::sort
