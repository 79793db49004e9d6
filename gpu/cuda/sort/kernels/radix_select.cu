#include <algorithm>
#include <bit>

#include "gpu/cuda/sort/algorithms.hpp"
#include "gpu/cuda/sort/kernels/columns.hpp"

// Finds each row's k-th item digit by digit, from the top: through the key, then the value if it
// breaks ties, then the index. Together these are unique, so exactly k items do not exceed it.
//
// Once few items remain that do not exceed the digits found, the next pass lists them as
// candidates, and later passes read only those. So random bits are read twice, and floats that
// crowd into a few exponents 3 times.

namespace troupe::gpu {
namespace {

using counter = unsigned long long;  // What atomicAdd takes.

/// A short row has narrow digits, since its counts would otherwise cost more than its keys.
constexpr unsigned narrow_digit = 8;
constexpr unsigned wide_digit = 11;
static_assert(1U << narrow_digit == block_threads);

enum class field { key, value, index };

struct fields {
  std::uint64_t key;
  std::uint64_t value;
  std::uint64_t index;
};

enum class listing : unsigned char { not_yet, in_this_pass, done };

/// Starts as zeros.
struct row_search {
  /// The complement of the digits found so far. So the bound's other bits are all ones.
  fields inverted_bound;
  counter below;    ///< Items below all that share the digits found.
  counter listed;   ///< Candidates.
  counter written;  ///< Indices in the result.
  bool done;        ///< All items that share the digits found are wanted.
  listing candidates;
};

/// Each array has a part for each row.
struct selection {
  row_search* searches;
  counter* counts;
  std::uint64_t* candidates;
  std::size_t most_candidates;
  unsigned digits;  ///< The values of a whole digit.
  unsigned parts;   ///< The blocks for each row.
};

struct digit_place {
  field within;
  unsigned shift;
  unsigned mask;
  std::uint64_t found;   ///< The bits of this field that earlier passes have settled.
  std::uint64_t unused;  ///< The bits above the field's width, which are zero in every item.
};

__device__ fields bound_of(const row_search& search) {
  return {~search.inverted_bound.key, ~search.inverted_bound.value, ~search.inverted_bound.index};
}

/// The value of an item that ties on the key. Without such values, all items equal the bound's.
__device__ std::uint64_t tie_of(const device_rows& rows, std::size_t at) {
  return rows.values_break_ties ? rows.values.ordinal(rows.values.load(at)) : ~std::uint64_t{0};
}

__device__ bool exceeds(const device_rows& rows, std::size_t row, std::size_t index,
                        std::uint64_t key, const fields& bound) {
  if (key != bound.key)
    return key > bound.key;
  const std::uint64_t value = tie_of(rows, row * rows.length + index);
  return value > bound.value || (value == bound.value && index > bound.index);
}

/// Calls `visit(index, key)` for this block's part of its row or of the row's candidates, with
/// several loads in flight.
template <class Visit>
__device__ __forceinline__ void visit_part(const device_rows& rows, const selection& all,
                                           const Visit& visit) {
  constexpr unsigned in_flight = 4;
  const std::size_t row = blockIdx.x / all.parts;
  const bool is_listed = all.searches[row].candidates == listing::done;
  const std::uint64_t* const candidates = all.candidates + row * all.most_candidates;
  const std::size_t size = is_listed ? all.searches[row].listed : rows.length;
  const std::size_t end = part_start(size, all.parts, blockIdx.x % all.parts + 1);
  for (std::size_t base = part_start(size, all.parts, blockIdx.x % all.parts) + threadIdx.x;
       base < end; base += in_flight * block_threads) {
    std::uint64_t indices[in_flight] = {};
    std::uint64_t bits[in_flight] = {};
#pragma unroll
    for (unsigned i = 0; i < in_flight; ++i) {
      if (const std::size_t at = base + i * block_threads; at < end) {
        indices[i] = is_listed ? candidates[at] : at;
        bits[i] = rows.keys.load(row * rows.length + indices[i]);
      }
    }
#pragma unroll
    for (unsigned i = 0; i < in_flight; ++i)
      if (base + i * block_threads < end)
        visit(indices[i], rows.keys.ordinal(bits[i]));
  }
}

/// Counts one digit among the items that share those found so far. Left to fit more than
/// four blocks on a multiprocessor, the compiler spills registers.
__global__ void __launch_bounds__(block_threads, 4)
    count_digits(device_rows rows, selection all, digit_place digit) {
  __shared__ unsigned counts[1U << wide_digit];
  const std::size_t row = blockIdx.x / all.parts;
  row_search& search = all.searches[row];
  if (search.done)
    return;
  const fields bound = bound_of(search);
  const bool lists = search.candidates == listing::in_this_pass;
  for (unsigned value = threadIdx.x; value < all.digits; value += block_threads)
    counts[value] = 0;
  __syncthreads();
  const auto count = [&](std::uint64_t word, std::uint64_t wanted) {
    if (((word ^ wanted) & digit.found) == 0)
      atomicAdd(&counts[word >> digit.shift & digit.mask], 1U);
  };
  visit_part(rows, all, [&](std::size_t index, std::uint64_t key) {
    if (lists && !exceeds(rows, row, index, key, bound))
      all.candidates[row * all.most_candidates + atomicAdd(&search.listed, counter{1})] = index;
    if (digit.within == field::key)
      return count(key, bound.key);
    if (key != bound.key)
      return;
    const std::uint64_t value = tie_of(rows, row * rows.length + index);
    if (digit.within == field::value)
      count(value, bound.value);
    else if (value == bound.value)
      count(index, bound.index);
  });
  __syncthreads();
  for (unsigned value = threadIdx.x; value < all.digits; value += block_threads)
    if (counts[value] != 0)
      atomicAdd(&all.counts[row * all.digits + value], counter{counts[value]});
}

/// A block for each row picks the digit of the k-th item, and clears the counts.
__global__ void __launch_bounds__(block_threads)
    pick_digit(selection all, std::size_t keep, digit_place digit) {
  __shared__ counter sums[block_threads];
  row_search& search = all.searches[blockIdx.x];
  const bool done = search.done;
  counter below = search.below;
  const unsigned share = all.digits / block_threads;
  const unsigned first = threadIdx.x * share;
  counter* const counts = all.counts + std::size_t{blockIdx.x} * all.digits;
  counter own = 0;
  for (unsigned value = first; value < first + share; ++value)
    own += counts[value];
  sums[threadIdx.x] = own;
  __syncthreads();
  if (done)
    return;
  for (unsigned thread = 0; thread < threadIdx.x; ++thread)
    below += sums[thread];
  for (unsigned value = first; value < first + share; ++value) {
    const counter through = below + counts[value];
    counts[value] = 0;
    if (below < keep && through >= keep) {
      fields& bound = search.inverted_bound;
      (digit.within == field::key     ? bound.key
       : digit.within == field::value ? bound.value
                                      : bound.index) |=
          digit.unused | std::uint64_t{digit.mask - value} << digit.shift;
      search.below = below;
      search.done = through == keep;
      if (search.candidates != listing::not_yet)
        search.candidates = listing::done;
      else if (through <= all.most_candidates)
        search.candidates = listing::in_this_pass;
    }
    below = through;
  }
}

__global__ void __launch_bounds__(block_threads)
    collect(device_rows rows, selection all, std::uint64_t* selected) {
  const std::size_t row = blockIdx.x / all.parts;
  row_search& search = all.searches[row];
  const fields bound = bound_of(search);
  visit_part(rows, all, [&](std::size_t index, std::uint64_t key) {
    if (!exceeds(rows, row, index, key, bound))
      selected[row * rows.keep + atomicAdd(&search.written, counter{1})] = index;
  });
}

}  // namespace

const std::uint64_t* radix_select(stream_work& work, const sort_request& request) {
  const device_rows rows{request};
  const unsigned digit_bits = rows.length >= long_row / 2 ? wide_digit : narrow_digit;
  selection all{.most_candidates = rows.keep + rows.length / 32, .digits = 1U << digit_bits};
  all.parts = static_cast<unsigned>(
      std::max(std::min(divide_up(work.full_grid(), rows.rows), divide_up(rows.length, 4096)),
               divide_up(rows.length, most_narrow_items)));
  all.searches = work.take<row_search>(rows.rows);
  all.counts = work.take<counter>(rows.rows * all.digits);
  all.candidates = work.take<std::uint64_t>(rows.rows * all.most_candidates);
  auto* selected = work.take<std::uint64_t>(rows.rows * rows.keep);
  work.fill(all.searches, 0, rows.rows * sizeof(row_search));
  work.fill(all.counts, 0, rows.rows * all.digits * sizeof(counter));
  const auto search = [&](field within, unsigned bits) {
    digit_place digit{within, bits, 0, 0, bits == 64 ? 0 : ~std::uint64_t{0} << bits};
    while (digit.shift > 0) {
      const unsigned size = std::min(digit.shift, digit_bits);
      digit.shift -= size;
      digit.mask = (1U << size) - 1;
      work.launch(count_digits, rows.rows * all.parts, rows, all, digit);
      work.launch(pick_digit, rows.rows, all, rows.keep, digit);
      digit.found |= std::uint64_t{digit.mask} << digit.shift;
    }
  };
  search(field::key, 8 * rows.keys.width);
  if (rows.values_break_ties)
    search(field::value, 8 * rows.values.width);
  search(field::index, static_cast<unsigned>(std::bit_width(rows.length - 1)));
  work.launch(collect, rows.rows * all.parts, rows, all, selected);
  return selected;
}

}  // namespace troupe::gpu
