#include <algorithm>
#include <bit>

#include "gpu/cuda/sort/algorithms.hpp"
#include "gpu/cuda/sort/kernels/columns.hpp"

// Finds each row's k-th item byte by byte, from the top: through the key, then the value if it
// breaks ties, then the index. Together these are unique, so exactly k items do not exceed it.

namespace troupe::gpu {
namespace {

using counter = unsigned long long;  // What atomicAdd takes.
constexpr unsigned digits = 256;
static_assert(digits == block_threads);

enum class field { key, value, index };

struct fields {
  std::uint64_t key;
  std::uint64_t value;
  std::uint64_t index;
};

/// Starts as zeros.
struct row_search {
  /// The complement of the bytes found so far. So the bound's other bytes are all ones.
  fields inverted_bound;
  counter below;    ///< Items below all that share the bytes found.
  counter written;  ///< Indices in the result.
  bool done;        ///< All items that share the bytes found are wanted.
  counter counts[digits];
};

__device__ fields bound_of(const row_search& search) {
  return {~search.inverted_bound.key, ~search.inverted_bound.value, ~search.inverted_bound.index};
}

/// The value of an item that ties on the key. Without such values, all items equal the bound's.
__device__ std::uint64_t tie_of(const device_rows& rows, std::size_t at) {
  return rows.values_break_ties ? rows.values.ordinal(rows.values.load(at)) : ~std::uint64_t{0};
}

/// Calls `visit(index, key)` for this block's part of its row, with several loads in flight.
template <class Visit>
__device__ __forceinline__ void visit_part(const device_rows& rows, unsigned parts,
                                           const Visit& visit) {
  constexpr unsigned in_flight = 4;
  const std::size_t row_start = blockIdx.x / parts * rows.length;
  const std::size_t end = part_start(rows.length, parts, blockIdx.x % parts + 1);
  for (std::size_t base = part_start(rows.length, parts, blockIdx.x % parts) + threadIdx.x;
       base < end; base += in_flight * block_threads) {
    std::uint64_t bits[in_flight] = {};
#pragma unroll
    for (unsigned i = 0; i < in_flight; ++i)
      if (base + i * block_threads < end)
        bits[i] = rows.keys.load(row_start + base + i * block_threads);
#pragma unroll
    for (unsigned i = 0; i < in_flight; ++i)
      if (base + i * block_threads < end)
        visit(base + i * block_threads, rows.keys.ordinal(bits[i]));
  }
}

/// Counts the byte at `shift` of `current`, among the items that share the bytes found so far.
/// `found` masks those within `current`.
__global__ void __launch_bounds__(block_threads)
    count_digits(device_rows rows, row_search* searches, unsigned parts, field current,
                 unsigned shift, std::uint64_t found) {
  __shared__ unsigned counts[digits];
  const std::size_t row = blockIdx.x / parts;
  row_search& search = searches[row];
  if (search.done)
    return;
  const fields bound = bound_of(search);
  counts[threadIdx.x] = 0;
  __syncthreads();
  const auto count = [&](std::uint64_t word, std::uint64_t wanted) {
    if (((word ^ wanted) & found) == 0)
      atomicAdd(&counts[word >> shift & (digits - 1)], 1U);
  };
  visit_part(rows, parts, [&](std::size_t index, std::uint64_t key) {
    if (current == field::key)
      return count(key, bound.key);
    if (key != bound.key)
      return;
    const std::uint64_t value = tie_of(rows, row * rows.length + index);
    if (current == field::value)
      count(value, bound.value);
    else if (value == bound.value)
      count(index, bound.index);
  });
  __syncthreads();
  if (counts[threadIdx.x] != 0)
    atomicAdd(&search.counts[threadIdx.x], counter{counts[threadIdx.x]});
}

/// A block for each row picks the byte that holds the k-th item. `unused` masks the bits above the
/// field's width, which are zero in every item.
__global__ void __launch_bounds__(block_threads)
    pick_digit(row_search* searches, std::size_t keep, field current, unsigned shift,
               std::uint64_t unused) {
  __shared__ counter counts[digits];
  row_search& search = searches[blockIdx.x];
  const bool done = search.done;
  counter below = search.below;
  counts[threadIdx.x] = search.counts[threadIdx.x];
  search.counts[threadIdx.x] = 0;
  __syncthreads();
  if (done)
    return;
  for (unsigned digit = 0; digit < threadIdx.x; ++digit)
    below += counts[digit];
  const counter through = below + counts[threadIdx.x];
  if (below >= keep || through < keep)
    return;
  fields& bound = search.inverted_bound;
  (current == field::key     ? bound.key
   : current == field::value ? bound.value
                             : bound.index) |= unused | std::uint64_t{digits - 1 - threadIdx.x}
                                                            << shift;
  search.below = below;
  search.done = through == keep;
}

__global__ void __launch_bounds__(block_threads)
    collect(device_rows rows, row_search* searches, unsigned parts, std::uint64_t* selected) {
  const std::size_t row = blockIdx.x / parts;
  const fields bound = bound_of(searches[row]);
  visit_part(rows, parts, [&](std::size_t index, std::uint64_t key) {
    if (key > bound.key)
      return;
    if (key == bound.key) {
      const std::uint64_t value = tie_of(rows, row * rows.length + index);
      if (value > bound.value || (value == bound.value && index > bound.index))
        return;
    }
    selected[row * rows.keep + atomicAdd(&searches[row].written, counter{1})] = index;
  });
}

}  // namespace

const std::uint64_t* radix_select(stream_work& work, const sort_request& request) {
  const device_rows rows{request};
  auto* searches = work.take<row_search>(rows.rows);
  auto* selected = work.take<std::uint64_t>(rows.rows * rows.keep);
  const auto parts = static_cast<unsigned>(
      std::max(std::min(divide_up(work.full_grid(), rows.rows), divide_up(rows.length, 4096)),
               divide_up(rows.length, most_narrow_items)));
  work.fill(searches, 0, rows.rows * sizeof(row_search));
  const auto search = [&](field current, unsigned bytes) {
    const std::uint64_t unused = bytes == 8 ? 0 : ~std::uint64_t{0} << 8 * bytes;
    std::uint64_t found = 0;
    for (unsigned shift = 8 * bytes; shift > 0;) {
      shift -= 8;
      work.launch(count_digits, rows.rows * parts, rows, searches, parts, current, shift, found);
      work.launch(pick_digit, rows.rows, searches, rows.keep, current, shift, unused);
      found |= std::uint64_t{digits - 1} << shift;
    }
  };
  search(field::key, rows.keys.width);
  if (rows.values_break_ties)
    search(field::value, rows.values.width);
  search(field::index, static_cast<unsigned>(divide_up(std::bit_width(rows.length - 1), 8)));
  work.launch(collect, rows.rows * parts, rows, searches, parts, selected);
  return selected;
}

}  // namespace troupe::gpu
