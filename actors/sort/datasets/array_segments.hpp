#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "actors/sort/algorithm/dataset.hpp"
#include "actors/sort/algorithm/sorted_run.hpp"
#include "actors/sort/algorithm/splitters.hpp"

namespace troupe::sort {

/// Items of an array's rows, in the order of row and key.
struct array_segments {
  struct segment {
    std::uint64_t row;
    sorted_run run;
  };

  std::vector<segment> all;

  /// The blocks are the keys and the indices of each segment in turn, and then their rows.
  [[nodiscard]] payload packed() const {
    payload items;
    shared_array<std::uint64_t> rows{all.size()};
    std::ranges::transform(all, rows.begin(), &segment::row);
    for (const segment& each : all) {
      items.count += each.run.size();
      each.run.append_to(items.blocks);
    }
    items.blocks.push_back(rows.as<std::byte>());
    return items;
  }

  static array_segments of(const payload& items, number_type key) {
    array_segments found;
    for (const std::uint64_t row : items.blocks.back().as<std::uint64_t>())
      found.all.push_back({row, sorted_run::among(items.blocks, found.all.size(), key)});
    return found;
  }

  [[nodiscard]] array_segments slice(std::uint64_t first, std::uint64_t last) const {
    array_segments some;
    for (const auto& [row, run] : all) {
      const std::uint64_t size = run.size();
      if (first < std::min(last, size))
        some.all.push_back({row, run.slice(first, std::min(last, size) - first)});
      first -= std::min(first, size);
      last -= std::min(last, size);
    }
    return some;
  }

  [[nodiscard]] std::string key_at(std::uint64_t place, bool descending) const {
    auto within = all.begin();
    for (; place >= within->run.size(); ++within)
      place -= within->run.size();
    std::string key;
    // Seven bytes hold any row, and keep the key short enough to need no allocation.
    append_ordered(key, within->row, 7);
    append_ordered(key, within->run.ordinal(place, descending));
    return key;
  }
};

}  // namespace troupe::sort
