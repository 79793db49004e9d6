#include <algorithm>
#include <bit>
#include <vector>

#include "gpu/cuda/sort/algorithms.hpp"
#include "gpu/cuda/sort/kernels/columns.hpp"
#include "gpu/cuda/sort/kernels/cub_sorts.hpp"

// Sorts all rows as one array, by row, key, value and index. These fields are packed into as few
// words as hold them, and CUB's stable sort takes one word after another, the lowest first.
//
// Where the rows alone can fill the device, each is a segment of its own instead, and needs no
// passes over its number.

namespace troupe::gpu {
namespace {

/// Where each field starts within a word, or -1 if it is in another.
struct word_layout {
  int index = -1;
  int value = -1;
  int key = -1;
  int row = -1;
  int bits = 0;
};

/// The items to sort, `count` in each row. A position numbers them across rows.
struct sorted_items {
  [[nodiscard]] __device__ std::size_t row_of(std::size_t position) const {
    return rows.rows == 1 ? 0 : position / count;
  }

  [[nodiscard]] __device__ std::size_t index_of(std::size_t position, std::size_t row) const {
    return selected != nullptr ? selected[position] : position - row * count;
  }

  device_rows rows;
  const std::uint64_t* selected;
  std::size_t count;
};

template <class Word, class Position>
__global__ void __launch_bounds__(block_threads)
    load_words(sorted_items items, word_layout layout, bool first, Word* words,
               Position* positions) {
  const device_rows& rows = items.rows;
  for (std::size_t i = grid_thread(); i < rows.rows * items.count; i += grid_threads()) {
    const std::size_t position = first ? i : positions[i];
    const std::size_t row = items.row_of(position);
    const std::size_t index = items.index_of(position, row);
    const std::size_t at = row * rows.length + index;
    std::uint64_t word = 0;
    if (layout.index >= 0)
      word |= index << layout.index;
    if (layout.value >= 0)
      word |= rows.values.ordinal(rows.values.load(at)) << layout.value;
    if (layout.key >= 0)
      word |= rows.keys.ordinal(rows.keys.load(at)) << layout.key;
    if (layout.row >= 0)
      word |= row << layout.row;
    words[i] = static_cast<Word>(word);
    if (first)
      positions[i] = static_cast<Position>(i);
  }
}

/// Turns an ordinal back into its key, which saves a scattered read, unless several keys share it.
template <class Bits>
__device__ std::uint64_t key_from(const column& keys, std::uint64_t ordinal, std::size_t at) {
  using order = key_order<Bits>;
  const Bits bits = keys.order_of<Bits>().bits(static_cast<Bits>(ordinal));
  const auto magnitude = static_cast<Bits>(bits & ~order::sign);
  const bool shared = keys.order.is_float && (magnitude == 0 || magnitude > order::infinity);
  return shared ? keys.load(at) : bits;
}

/// `words` holds the keys' ordinals at `key_shift`, unless that is -1.
template <class Word, class Position>
__global__ void __launch_bounds__(block_threads)
    write_outputs(sorted_items items, const Word* words, int key_shift, const Position* positions) {
  const device_rows& rows = items.rows;
  for (std::size_t i = grid_thread(); i < rows.rows * rows.keep; i += grid_threads()) {
    const std::size_t row = rows.rows == 1 ? 0 : i / rows.keep;
    const std::size_t slot = i + row * (items.count - rows.keep);
    const std::size_t index = items.index_of(positions[slot], row);
    const std::size_t at = row * rows.length + index;
    if (rows.keys.output != nullptr && key_shift < 0) {
      rows.keys.store(i, rows.keys.load(at));
    } else if (rows.keys.output != nullptr) {
      const std::uint64_t ordinal = words[slot] >> key_shift;
      rows.keys.store(i, rows.keys.width == 4   ? key_from<std::uint32_t>(rows.keys, ordinal, at)
                         : rows.keys.width == 8 ? key_from<std::uint64_t>(rows.keys, ordinal, at)
                                                : key_from<std::uint16_t>(rows.keys, ordinal, at));
    }
    if (rows.values.output != nullptr)
      rows.values.store(i, rows.values.load(at));
    if (rows.indices != nullptr)
      rows.indices[i] = static_cast<std::int64_t>(index);
  }
}

std::vector<word_layout> pack_fields(const device_rows& rows, bool selected, bool segmented) {
  std::vector<word_layout> words(1);
  const auto add = [&](int word_layout::* start, std::size_t bits) {
    if (bits == 0)
      return;
    if (words.back().bits + bits > 64)
      words.emplace_back();
    words.back().*start = words.back().bits;
    words.back().bits += static_cast<int>(bits);
  };
  // Whole rows start in the order of their indices, and a stable sort keeps it.
  add(&word_layout::index, selected ? std::bit_width(rows.length - 1) : 0);
  add(&word_layout::value, rows.values_break_ties ? 8 * rows.values.width : 0);
  add(&word_layout::key, 8 * rows.keys.width);
  add(&word_layout::row, segmented ? 0 : std::bit_width(rows.rows - 1));
  return words;
}

__global__ void __launch_bounds__(block_threads)
    number_segments(int* offsets, std::size_t rows, std::size_t count) {
  for (std::size_t row = grid_thread(); row <= rows; row += grid_threads())
    offsets[row] = static_cast<int>(row * count);
}

template <class Word, class Position, bool Segmented = false>
void sort_words(stream_work& work, const sorted_items& items,
                const std::vector<word_layout>& layouts) {
  const std::size_t rows = items.rows.rows;
  const std::size_t total = rows * items.count;
  twin_buffer<Word> words{work.take<Word>(total), work.take<Word>(total)};
  twin_buffer<Position> positions{work.take<Position>(total), work.take<Position>(total)};
  int* const offsets = work.take<int>(Segmented ? rows + 1 : 0);
  if constexpr (Segmented)
    work.launch(number_segments, work.blocks_for(rows + 1), offsets, rows, items.count);
  // Returns the bytes that it needs at `temporary`, and sorts only if that is not null.
  const auto sort = [&](int bits, void* temporary) {
    if constexpr (Segmented) {
      return cub_sort_segments(work, words, positions, static_cast<int>(total),
                               static_cast<int>(rows), offsets, bits, temporary);
    } else {
      if (temporary != nullptr)
        cub_sort_pairs(work, words, positions, total, bits, temporary);
      return cub_pairs_bytes<Word, Position>(total, bits);
    }
  };
  std::size_t bytes = 0;
  for (const word_layout& layout : layouts)
    bytes = std::max(bytes, sort(layout.bits, nullptr));
  void* temporary = work.take<std::byte>(bytes);
  for (const word_layout& layout : layouts) {
    work.launch(load_words<Word, Position>, work.blocks_for(total), items, layout,
                &layout == &layouts.front(), words.current, positions.current);
    sort(layout.bits, temporary);
  }
  work.launch(write_outputs<Word, Position>, work.blocks_for(items.rows.rows * items.rows.keep),
              items, words.current, layouts.back().key, positions.current);
}

}  // namespace

void radix_sort(stream_work& work, const sort_request& request, const std::uint64_t* selected,
                std::size_t count) {
  sorted_items items{device_rows{request}, selected, count};
  const std::size_t total = request.rows * count;
  // Blocks gather in no order, so an array that is sorted in place is read from a copy.
  for (column* array : {&items.rows.keys, &items.rows.values}) {
    if (array->output == nullptr || array->output != array->input)
      continue;
    void* copy = work.take<std::byte>(total * array->width);
    work.copy(copy, array->input, total * array->width);
    array->input = copy;
  }
  // CUB gives each segment one block.
  const bool segmented = 8 * request.rows >= 3 * work.full_grid() && total < most_narrow_items;
  const std::vector<word_layout> layouts =
      pack_fields(items.rows, count < request.length, segmented);
  const bool is_wide = layouts.size() > 1 || layouts.front().bits > 32;
  if (total > most_narrow_items)
    sort_words<std::uint64_t, std::uint64_t>(work, items, layouts);
  else if (segmented && is_wide)
    sort_words<std::uint64_t, std::uint32_t, true>(work, items, layouts);
  else if (segmented)
    sort_words<std::uint32_t, std::uint32_t, true>(work, items, layouts);
  else if (is_wide)
    sort_words<std::uint64_t, std::uint32_t>(work, items, layouts);
  else
    sort_words<std::uint32_t, std::uint32_t>(work, items, layouts);
}

}  // namespace troupe::gpu
