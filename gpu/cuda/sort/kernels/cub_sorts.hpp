#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "gpu/cuda/work.hpp"

// CUB's stable radix sorts. Each instantiation takes nvcc several seconds, so they are few, and
// compiled apart from our kernels.

namespace troupe::gpu {

/// `sorted` may be `keys`. Floats must hold no NaN, which CUB orders by its bits.
template <class Key, bool Descending>
void cub_sort_keys(stream_work& work, const Key* keys, Key* sorted, std::size_t count);

/// An array, and room for a sort to move it to.
template <class T>
struct twin_buffer {
  T* current;
  T* spare;
};

/// The bytes that `cub_sort_pairs` needs at `temporary`.
template <class Key, class Value>
std::size_t cub_pairs_bytes(std::size_t count, int bits);

/// Sorts by the low `bits` of the keys.
template <class Key, class Value>
void cub_sort_pairs(const stream_work& work, twin_buffer<Key>& keys, twin_buffer<Value>& values,
                    std::size_t count, int bits, void* temporary);

/// The same within each of `rows` parts, where part `i` goes from `offsets[i]` to `offsets[i + 1]`.
/// With a null `temporary`, it only returns the bytes that it needs there.
template <class Key>
std::size_t cub_sort_segments(const stream_work& work, twin_buffer<Key>& keys,
                              twin_buffer<std::uint32_t>& values, int count, int rows,
                              const int* offsets, int bits, void* temporary);

}  // namespace troupe::gpu
