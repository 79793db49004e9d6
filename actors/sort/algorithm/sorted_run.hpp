#pragma once

#include <cstdint>
#include <vector>

#include <troupe/buffer.hpp>
#include <troupe/pool.hpp>
#include <troupe/sort_request.hpp>

namespace troupe::sort {

/// Keys in order, with the index of each or with no indices at all.
struct sorted_run {
  number_type type = number_type::float32;
  buffer keys{};
  shared_array<std::int64_t> indices{};

  /// Uninitialised.
  static sorted_run with_room(number_type type, std::size_t size, bool with_indices);

  [[nodiscard]] std::size_t size() const { return keys.size() / size_of(type); }
  [[nodiscard]] sorted_run slice(std::size_t first, std::size_t count) const;

  /// Adds the keys and the indices as two blocks. `among` finds the run of that number again.
  void append_to(std::vector<buffer>& blocks) const {
    blocks.insert(blocks.end(), {keys, indices.as<std::byte>()});
  }
  static sorted_run among(const std::vector<buffer>& blocks, std::size_t number, number_type type) {
    return {type, blocks[2 * number], blocks[2 * number + 1].as<std::int64_t>()};
  }

  /// A number that is lower for a key that comes earlier.
  [[nodiscard]] std::uint64_t ordinal(std::size_t place, bool descending) const;
};

/// Merges the first `count` items of one or more runs, or all if there are fewer, and drops them
/// from the runs. Of equal keys, that of the earlier run comes first.
sorted_run take_merged(pool& threads, std::vector<sorted_run>& runs, std::size_t count,
                       bool descending);

}  // namespace troupe::sort
