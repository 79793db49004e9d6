#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "gpu/cpu/sort/workspace.hpp"

namespace troupe::gpu::cpu {

/// Keys, each with a tag that moves with it. As a destination, null tags are not wanted. As a
/// source, they stand for 0, 1, 2 and so on.
template <class Bits, class Tag = std::int64_t>
struct columns {
  Bits* keys;
  Tag* tags;

  columns operator+(std::size_t offset) const {
    return {keys + offset, tags != nullptr ? tags + offset : nullptr};
  }

  operator columns<const Bits, const Tag>() const
    requires(!std::is_const_v<Bits>)
  {
    return {keys, tags};
  }
};

template <class Bits>
using source = columns<const Bits, const std::int64_t>;

/// The most items that one task sorts at once. They stay in its cache.
inline constexpr std::size_t short_limit = std::size_t{1} << 17;

/// The finest grid of at most 2^`bits` cells that covers the range.
template <class Ordinal>
cell_grid<Ordinal> grid_over(Ordinal low, Ordinal high, int bits) {
  const int shift = std::max(static_cast<int>(std::bit_width(high - low)) - bits, 0);
  return {low, shift, static_cast<std::uint32_t>((high - low) >> shift)};
}

/// Sorts a padded array. VQSort gets only unsigned integers: with floats it changes some values.
template <class Ordinal>
void sort_ordinals(const context& shared, workspace& space, Ordinal* ordinals, std::size_t count) {
  if (count <= network_limit)
    shared.kernels_of<Ordinal>().network(ordinals, count);
  else
    space.vqsort(ordinals, count, hwy::SortAscending{});
}

/// A stable sort of at most 2^20 items on the calling thread.
///
/// Vectors sort 32-bit words several times faster than wider ones. So a word holds an item's
/// position and as many of its ordinal's leading bits as fit. The few items that those bits do not
/// tell apart are settled afterwards.
template <class Bits>
class short_sort {
  using ordinal = ordinal_of<Bits>;

 public:
  short_sort(const context& shared, workspace& space, key_order<Bits> order)
      : shared_{shared}, space_{space}, order_{order} {}

  /// Each column of `to` is that of `from`, or apart from it.
  void operator()(source<Bits> from, columns<Bits> to, std::size_t count) {
    const kernels<Bits>& code = shared_.kernels_of<Bits>();
    ordinals_ = space_.ordinals.room_for<ordinal>(count);
    const auto range = code.encode(order_, from.keys, count, ordinals_);
    if (to.tags == nullptr && range.invertible) {
      sort_ordinals(shared_, space_, ordinals_, count);
      return code.decode(order_, ordinals_, count, to.keys);
    }

    position_bits_ = static_cast<int>(std::bit_width(count));
    auto* words = space_.words.room_for<std::uint32_t>(count);
    const auto grid = grid_over(range.low, range.high, 32 - position_bits_);
    code.pack(ordinals_, count, grid, position_bits_, words);
    if (range.low != range.high)
      sort_words(words, count, grid.shift);

    permute(from.keys, to.keys, words, count);
    if (to.tags != nullptr && from.tags != nullptr)
      permute(from.tags, to.tags, words, count);
    else if (to.tags != nullptr)
      std::transform(words, words + count, to.tags,
                     [mask = mask()](auto word) { return word & mask; });
  }

 private:
  [[nodiscard]] std::uint32_t mask() const { return (std::uint32_t{1} << position_bits_) - 1; }

  template <class T>
  void permute(const T* from, T* to, const std::uint32_t* words, std::size_t count) {
    if (from == to)
      from = static_cast<T*>(std::memcpy(space_.moved.room_for<T>(count), from, count * sizeof(T)));
    std::transform(words, words + count, to,
                   [from, mask = mask()](auto word) { return from[word & mask]; });
  }

  void sort_words(std::uint32_t* words, std::size_t count, int bits_left_out) {
    sort_ordinals(shared_, space_, words, count);
    if (bits_left_out == 0)
      return;
    const auto same_cell = [mask = mask()](auto left, auto right) {
      return (left ^ right) <= mask;
    };
    std::uint32_t* const end = words + count;
    while ((words = std::adjacent_find(words, end, same_cell)) != end) {
      std::uint32_t* const first = words;
      words = std::find_if_not(first + 2, end, [&](auto word) { return same_cell(*first, word); });
      settle(first, static_cast<std::size_t>(words - first));
    }
  }

  /// Orders the words of one cell, which are in the order of their positions. Each level of the
  /// recursion uses up at least 11 bits of the ordinals.
  void settle(std::uint32_t* words, std::size_t count) {
    const auto ordinal_at = [this, mask = mask()](auto word) { return ordinals_[word & mask]; };
    if (count <= 12) {
      for (std::size_t i = 1; i < count; ++i) {
        for (std::size_t j = i; j > 0 && ordinal_at(words[j]) < ordinal_at(words[j - 1]); --j)
          std::swap(words[j], words[j - 1]);
      }
      return;
    }
    const auto [lowest, highest] =
        std::ranges::minmax_element(words, words + count, {}, ordinal_at);
    if (ordinal_at(*lowest) == ordinal_at(*highest))
      return;
    const auto grid = grid_over(ordinal_at(*lowest), ordinal_at(*highest), 32 - position_bits_);
    for (std::size_t i = 0; i < count; ++i) {
      const auto cell = static_cast<std::uint32_t>((ordinal_at(words[i]) - grid.low) >> grid.shift);
      words[i] = cell << position_bits_ | (words[i] & mask());
    }
    sort_words(words, count, grid.shift);
  }

  const context& shared_;
  workspace& space_;
  key_order<Bits> order_;
  ordinal* ordinals_ = nullptr;
  int position_bits_ = 0;
};

}  // namespace troupe::gpu::cpu
