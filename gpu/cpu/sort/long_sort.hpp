#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "gpu/cpu/sort/short_sort.hpp"

namespace troupe::gpu::cpu {

/// A stable sort on the pool. It counts the keys in a fine grid, joins neighbouring cells into
/// buckets that fit a cache, deals the items to them in order, and sorts each bucket.
///
/// A bucket that is still long gets a finer grid of its own. So skewed keys cost a few more passes
/// at worst, and equal keys are done at once.
template <class Bits>
class long_sort {
  using ordinal = ordinal_of<Bits>;

 public:
  long_sort(context& shared, key_order<Bits> order)
      : shared_{shared}, code_{shared.kernels_of<Bits>()}, order_{order} {}

  /// Each column of `to` is that of `from`, or apart from it.
  void operator()(workspace& space, source<Bits> from, columns<Bits> to, std::size_t count) {
    auto range = sampled_range(from.keys, count);
    if (range.low == range.high)
      range = exact_range(from.keys, count);
    sort(from, to, spare_in(space, to, count), count, range);
  }

 private:
  static constexpr std::size_t block = 1024;

  /// Keys without tags are only partitioned, which goes well beyond the caches.
  static constexpr std::size_t bare_bucket_limit = std::size_t{1} << 20;

  /// The buckets' borders, the bucket of each cell, and where each part writes in each bucket.
  struct layout {
    std::vector<std::size_t> borders{0};
    std::vector<std::uint16_t> bucket_of;
    std::vector<std::vector<std::size_t>> cursors;
  };

  /// Its pages are touched only where items cannot be dealt straight to `to`.
  static columns<Bits> spare_in(workspace& space, columns<Bits> to, std::size_t count) {
    return {space.spare_keys.room_for<Bits>(count),
            to.tags != nullptr ? space.spare_tags.room_for<std::int64_t>(count) : nullptr};
  }

  ordinal_range<ordinal> sampled_range(const Bits* keys, std::size_t count) const {
    std::array<Bits, block> sample;
    for (std::size_t i = 0; i < block; ++i)
      sample[i] = keys[(count - 1) / (block - 1) * i];
    std::array<ordinal, block + padding> ordinals;
    return code_.encode(order_, sample.data(), block, ordinals.data());
  }

  ordinal_range<ordinal> exact_range(const Bits* keys, std::size_t count) {
    ordinal_range<ordinal> all{key_order<Bits>::all, 0};
    const auto widen = [](auto& range, const auto& more) {
      range = {std::min(range.low, more.low), std::max(range.high, more.high)};
    };
    std::vector ranges(shared_.parts_for(count), all);
    shared_.split(count, ranges.size(), [&](std::size_t part, std::size_t at, std::size_t end) {
      std::array<ordinal, block + padding> ordinals;
      for (; at < end; at += block)
        widen(ranges[part],
              code_.encode(order_, keys + at, std::min(block, end - at), ordinals.data()));
    });
    for (const auto& range : ranges)
      widen(all, range);
    return all;
  }

  /// Calls `body(index, cells)` for the keys from `at` to `end`, with an array of the cells of a
  /// few from `index` on. Where speculative store bypass is off, a load waits for the address of
  /// every earlier store. So the bodies load for all of them before they store.
  template <class Body>
  void for_cells(const Bits* keys, std::size_t at, std::size_t end, cell_grid<ordinal> grid,
                 Body body) const {
    std::array<std::uint32_t, block + padding> cells;
    for (; at < end; at += block) {
      const std::size_t size = std::min(block, end - at);
      code_.classify(order_, keys + at, size, grid, cells.data());
      std::size_t i = 0;
      for (; i + 4 <= size; i += 4)
        body(at + i, std::array{cells[i], cells[i + 1], cells[i + 2], cells[i + 3]});
      for (; i < size; ++i)
        body(at + i, std::array{cells[i]});
    }
  }

  layout plan(const Bits* keys, std::size_t count, std::size_t parts, cell_grid<ordinal> grid) {
    std::vector<std::vector<std::uint32_t>> counts(parts);
    shared_.split(count, parts, [&](std::size_t part, std::size_t begin, std::size_t end) {
      counts[part].resize(grid.last + 1);
      for_cells(keys, begin, end, grid, [tally = counts[part].data()](std::size_t, auto cells) {
#pragma GCC unroll 4
        for (const std::uint32_t cell : cells)
          ++tally[cell];
      });
    });

    // With more buckets than about a thousand, the places being written fall out of the caches.
    const std::size_t bucket_size = std::max<std::size_t>(count / 1024, 8192);
    layout result;
    result.cursors.resize(parts);
    std::vector<std::size_t> shares(parts);
    std::size_t filled = 0;
    const auto close_bucket = [&] {
      std::size_t at = result.borders.back();
      for (std::size_t part = 0; part < parts; ++part) {
        result.cursors[part].push_back(at);
        at += std::exchange(shares[part], 0);
      }
      result.borders.push_back(at);
      filled = 0;
    };
    for (std::size_t cell = 0; cell <= grid.last; ++cell) {
      std::size_t size = 0;
      for (const auto& tally : counts)
        size += tally[cell];
      if (filled > 0 && size > 0 && filled + size > bucket_size)
        close_bucket();
      for (std::size_t part = 0; part < parts; ++part)
        shares[part] += counts[part][cell];
      filled += size;
      result.bucket_of.push_back(static_cast<std::uint16_t>(result.borders.size() - 1));
    }
    close_bucket();
    return result;
  }

  void deal(source<Bits> from, columns<Bits> to, std::size_t count, cell_grid<ordinal> grid,
            layout& places) {
    const std::uint16_t* bucket_of = places.bucket_of.data();
    const auto deal_part = [&](std::size_t part, std::size_t begin, std::size_t end) {
      std::size_t* cursors = places.cursors[part].data();
      const auto deal_few = [=]<std::size_t Few>(std::size_t i,
                                                 std::array<std::uint32_t, Few> cells) {
        std::array<std::size_t, Few> at;
        std::array<Bits, Few> keys;
#pragma GCC unroll 4
        for (std::size_t k = 0; k < Few; ++k) {
          at[k] = bucket_of[cells[k]];
          keys[k] = from.keys[i + k];
        }
#pragma GCC unroll 4
        for (std::size_t k = 0; k < Few; ++k)
          at[k] = cursors[at[k]]++;
#pragma GCC unroll 4
        for (std::size_t k = 0; k < Few; ++k) {
          to.keys[at[k]] = keys[k];
          __builtin_prefetch(to.keys + at[k] + 64 / sizeof(Bits), 1);
        }
        if (to.tags == nullptr)
          return;
#pragma GCC unroll 4
        for (std::size_t k = 0; k < Few; ++k) {
          to.tags[at[k]] =
              from.tags != nullptr ? from.tags[i + k] : static_cast<std::int64_t>(i + k);
          __builtin_prefetch(to.tags + at[k] + 8, 1);
        }
      };
      for_cells(from.keys, begin, end, grid, deal_few);
    };
    shared_.split(count, places.cursors.size(), deal_part);
  }

  void copy(source<Bits> from, columns<Bits> to, std::size_t count) {
    if (from.keys != to.keys)
      shared_.for_each(count, [=](std::size_t i) { to.keys[i] = from.keys[i]; });
    if (to.tags == nullptr || from.tags == to.tags)
      return;
    shared_.for_each(count, [=](std::size_t i) {
      to.tags[i] = from.tags != nullptr ? from.tags[i] : static_cast<std::int64_t>(i);
    });
  }

  void sort(source<Bits> from, columns<Bits> to, columns<Bits> spare, std::size_t count,
            ordinal_range<ordinal> range) {
    if (range.low == range.high)
      return copy(from, to, count);
    const int grid_bits = std::min(static_cast<int>(std::bit_width(count)) - 6, 16);
    const auto grid = grid_over(range.low, range.high, grid_bits);
    // A part's counts have 32 bits.
    const std::size_t parts =
        std::max(shared_.parts_for(count, short_limit / 2), (count >> 31) + 1);
    layout places = plan(from.keys, count, parts, grid);
    const columns<Bits> dealt{from.keys == to.keys ? spare.keys : to.keys,
                              to.tags != nullptr && from.tags == to.tags ? spare.tags : to.tags};
    deal(from, dealt, count, grid, places);

    const std::size_t buckets = places.borders.size() - 1;
    shared_.split(buckets, buckets, [&](std::size_t bucket, std::size_t, std::size_t) {
      const std::size_t at = places.borders[bucket];
      const std::size_t size = places.borders[bucket + 1] - at;
      shared_.borrow([&](workspace& space) {
        if (size <= (to.tags == nullptr ? bare_bucket_limit : short_limit))
          return short_sort{shared_, space, order_}(dealt + at, to + at, size);
        // With very many items all buckets are long. They reuse a little memory, one after another.
        const columns<Bits> room = size <= count / 8 ? spare_in(space, to, size) : spare + at;
        sort(dealt + at, to + at, room, size, exact_range(dealt.keys + at, size));
      });
    });
  }

  context& shared_;
  const kernels<Bits>& code_;
  key_order<Bits> order_;
};

/// Sorts any number of items, but at least one, stably.
template <class Bits>
void sort_columns(context& shared, workspace& space, key_order<Bits> order, source<Bits> from,
                  columns<Bits> to, std::size_t count) {
  if (count <= short_limit)
    short_sort{shared, space, order}(from, to, count);
  else
    long_sort{shared, order}(space, from, to, count);
}

}  // namespace troupe::gpu::cpu
