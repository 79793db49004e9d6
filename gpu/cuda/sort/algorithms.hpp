#pragma once

#include <cstddef>
#include <cstdint>

#include <troupe/sort_request.hpp>

#include "gpu/cuda/work.hpp"

// Each function queues one way to serve a request on device memory. Its rows are not empty, and it
// keeps at least one item of each.

namespace troupe::gpu {

/// The longest row that one block sorts.
constexpr std::size_t tile_items = 2048;

/// The most that one warp keeps of a row.
constexpr std::size_t most_warp_keep = 256;

// Tests lower these two, to reach with little data the code for sizes beyond them.
#ifndef TROUPE_CUDA_NARROW_ITEMS
/// The most items that 32-bit positions serve.
#define TROUPE_CUDA_NARROW_ITEMS 0x8000'0000
/// A row this long fills the device, so a batch of them is sorted one by one.
#define TROUPE_CUDA_LONG_ROW 0x10'0000
#endif
constexpr std::size_t most_narrow_items = TROUPE_CUDA_NARROW_ITEMS;
constexpr std::size_t long_row = TROUPE_CUDA_LONG_ROW;

/// Top-k by the bitonic network, for `keep` up to `most_warp_keep` and below `length`.
void warp_top(stream_work& work, const sort_request& request);

/// Returns the indices of each row's first `keep` items, in no order.
const std::uint64_t* radix_select(stream_work& work, const sort_request& request);

// The next two sort `count` items of each row: all of it, or the `keep` that `selected` names.

/// Sorts up to `tile_items` of each row by the bitonic network. `length` is narrow.
void tile_sort(stream_work& work, const sort_request& request, const std::uint64_t* selected,
               std::size_t count);

/// Sorts positions with CUB, and gathers the outputs by them.
void radix_sort(stream_work& work, const sort_request& request, const std::uint64_t* selected,
                std::size_t count);

/// Picks among the ways above, and never waits for the stream. Returns true.
bool general_sort(stream_work& work, const sort_request& request);

/// Whether the request is for nothing but the sorted keys of one long row.
bool is_plain_sort(const sort_request& request);

/// Hands such keys themselves to CUB. Returns false, with the input intact, if there is a NaN.
bool plain_sort(stream_work& work, const sort_request& request);

}  // namespace troupe::gpu
