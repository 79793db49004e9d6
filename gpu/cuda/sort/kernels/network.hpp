#pragma once

#include <cstdint>

#include "gpu/cuda/sort/kernels/columns.hpp"

// The bitonic network within a warp. Lane `l` holds slots `l * Held` to `l * Held + Held - 1`, so
// the most frequent steps, those between near slots, stay in registers.
//
// Each merge starts by comparing a run with the mirror image of its neighbour. After that every
// comparison puts the lower item in the lower slot, and no step needs a direction.

namespace troupe::gpu {

constexpr unsigned warp_lanes = 32;
constexpr unsigned all_lanes = 0xffff'ffff;

/// Ordinals and then a position, most significant word first. Positions differ, so no two items of
/// a row are equal, and that makes the network stable.
template <int Words>
struct item {
  /// Follows every real item, since no position reaches 2^32 - 1.
  __device__ static item padding() {
    item result;
#pragma unroll
    for (int i = 0; i < Words; ++i)
      result.words[i] = 0xffff'ffff;
    return result;
  }

  [[nodiscard]] __device__ std::uint32_t position() const { return words[Words - 1]; }

  __device__ bool operator<(const item& other) const {
    bool less = Words % 2 == 1 && position() < other.position();
#pragma unroll
    for (int i = Words / 2 * 2 - 2; i >= 0; i -= 2) {
      const std::uint64_t left = std::uint64_t{words[i]} << 32 | words[i + 1];
      const std::uint64_t right = std::uint64_t{other.words[i]} << 32 | other.words[i + 1];
      less = less ? left <= right : left < right;
    }
    return less;
  }

  std::uint32_t words[Words];
};

// A layout reads an item in two steps, so that a thread can have many loads in flight.

template <class Bits>
struct key_layout {
  static constexpr int words = sizeof(Bits) == 8 ? 3 : 2;
  using loaded = Bits;

  __device__ static loaded load(const device_rows& rows, std::size_t at) {
    return static_cast<const Bits*>(rows.keys.input)[at];
  }

  __device__ static item<words> make(const device_rows& rows, loaded key, std::uint32_t position) {
    const Bits ordinal = rows.keys.order_of<Bits>().ordinal(key);
    if constexpr (words == 3)
      return {{static_cast<std::uint32_t>(ordinal >> 32), static_cast<std::uint32_t>(ordinal),
               position}};
    else
      return {{ordinal, position}};
  }
};

/// For values that break ties, whatever the two widths.
struct pair_layout {
  static constexpr int words = 5;
  struct loaded {
    std::uint64_t key;
    std::uint64_t value;
  };

  __device__ static loaded load(const device_rows& rows, std::size_t at) {
    return {rows.keys.load(at), rows.values.load(at)};
  }

  __device__ static item<words> make(const device_rows& rows, loaded pair, std::uint32_t position) {
    const std::uint64_t key = rows.keys.ordinal(pair.key);
    const std::uint64_t value = rows.values.ordinal(pair.value);
    return {{static_cast<std::uint32_t>(key >> 32), static_cast<std::uint32_t>(key),
             static_cast<std::uint32_t>(value >> 32), static_cast<std::uint32_t>(value), position}};
  }
};

/// For `__launch_bounds__`. Left to itself, ptxas spills a register to fit one more block.
template <class Layout>
constexpr int resident_blocks = Layout::words == 2   ? 3
                                : Layout::words == 3 ? 2
                                                     : 1;

template <class Body>
void with_layout(const device_rows& rows, const Body& body) {
  if (rows.values_break_ties)
    body(pair_layout{});
  else if (rows.keys.width == 2)
    body(key_layout<std::uint16_t>{});
  else if (rows.keys.width == 4)
    body(key_layout<std::uint32_t>{});
  else
    body(key_layout<std::uint64_t>{});
}

/// Items in shared memory, word by word. A gap after every 32 slots keeps the lanes on different
/// banks, whether they touch neighbouring slots or every second, fourth or eighth.
template <int Words, unsigned Slots>
struct shared_items {
  __device__ void put(unsigned slot, const item<Words>& value) {
#pragma unroll
    for (int i = 0; i < Words; ++i)
      words[i][slot + slot / warp_lanes] = value.words[i];
  }

  [[nodiscard]] __device__ item<Words> get(unsigned slot) const {
    item<Words> result;
#pragma unroll
    for (int i = 0; i < Words; ++i)
      result.words[i] = words[i][slot + slot / warp_lanes];
    return result;
  }

  std::uint32_t words[Words][Slots + Slots / warp_lanes];
};

/// Selects word by word, which keeps both items in registers.
template <int Words>
__device__ __forceinline__ item<Words> choose(bool first, const item<Words>& one,
                                              const item<Words>& other) {
  item<Words> result;
#pragma unroll
  for (int i = 0; i < Words; ++i)
    result.words[i] = first ? one.words[i] : other.words[i];
  return result;
}

template <int Words>
__device__ __forceinline__ void keep_one(item<Words>& mine, const item<Words>& theirs, bool lower) {
  mine = choose((theirs < mine) == lower, theirs, mine);
}

template <int Words>
__device__ __forceinline__ item<Words> from_lane(const item<Words>& mine, unsigned lane) {
  item<Words> result;
#pragma unroll
  for (int i = 0; i < Words; ++i)
    result.words[i] = __shfl_sync(all_lanes, mine.words[i], static_cast<int>(lane));
  return result;
}

/// Orders each pair of a thread's slots whose numbers differ by the bits of `Mask`.
template <int Mask, int Words, int Held>
__device__ __forceinline__ void register_step(item<Words> (&items)[Held]) {
#pragma unroll
  for (int low = 0; low < Held; ++low) {
    const int high = low ^ Mask;
    if (low < high) {
      const item<Words> first = items[low];
      const item<Words> second = items[high];
      const bool swap = second < first;
      items[low] = choose(swap, second, first);
      items[high] = choose(swap, first, second);
    }
  }
}

/// The steps of a merge from `Distance` down to 1.
template <int Distance, int Words, int Held>
__device__ __forceinline__ void merge_registers(item<Words> (&items)[Held]) {
  if constexpr (Distance > 0) {
    register_step<Distance>(items);
    merge_registers<Distance / 2>(items);
  }
}

/// Sorts each run of `run` slots within a thread, or all of them if `run` is more.
template <int Size = 2, int Words, int Held>
__device__ __forceinline__ void sort_registers(item<Words> (&items)[Held], unsigned run) {
  if constexpr (Size <= Held) {
    if (Size > run)
      return;
    register_step<Size - 1>(items);
    merge_registers<Size / 4>(items);
    sort_registers<Size * 2>(items, run);
  }
}

/// The steps of a merge from `distance` lanes down to neighbouring slots.
template <int Words, int Held>
__device__ __forceinline__ void merge_lanes(item<Words> (&items)[Held], unsigned distance) {
  const unsigned lane = threadIdx.x % warp_lanes;
#pragma unroll 1
  for (; distance > 0; distance /= 2) {
#pragma unroll
    for (int i = 0; i < Held; ++i)
      keep_one(items[i], from_lane(items[i], lane ^ distance), (lane & distance) == 0);
  }
  merge_registers<Held / 2>(items);
}

/// Sorts each run of `run` slots within a warp, or all of them if `run` is more.
template <int Words, int Held>
__device__ __forceinline__ void sort_lanes(item<Words> (&items)[Held], unsigned run) {
  const unsigned lane = threadIdx.x % warp_lanes;
  sort_registers(items, run);
#pragma unroll 1
  for (unsigned lanes = 2; lanes <= warp_lanes && lanes * Held <= run; lanes *= 2) {
    item<Words> mirrored[Held];
#pragma unroll
    for (int i = 0; i < Held; ++i)
      mirrored[i] = from_lane(items[Held - 1 - i], lane ^ (lanes - 1));
#pragma unroll
    for (int i = 0; i < Held; ++i)
      keep_one(items[i], mirrored[i], (lane & lanes / 2) == 0);
    merge_lanes(items, lanes / 4);
  }
}

}  // namespace troupe::gpu
