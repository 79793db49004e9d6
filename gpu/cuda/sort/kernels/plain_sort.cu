#include <type_traits>

#include "gpu/cuda/sort/algorithms.hpp"
#include "gpu/cuda/sort/kernels/columns.hpp"
#include "gpu/cuda/sort/kernels/cub_sorts.hpp"

// CUB's order is ours but for NaN: it is stable, takes the two zeros as equal and keeps their bits.

namespace troupe::gpu {
namespace {

/// Looks at `count` keys that are `step` apart.
template <class Bits>
__global__ void __launch_bounds__(block_threads)
    find_nan(const Bits* keys, std::size_t count, std::size_t step, int* found) {
  bool seen = false;
#pragma unroll 4
  for (std::size_t i = grid_thread(); i < count; i += grid_threads())
    seen |= (keys[i * step] & ~key_order<Bits>::sign) > key_order<Bits>::infinity;
  if (seen)
    atomicOr(found, 1);
}

template <class Bits>
__global__ void __launch_bounds__(block_threads)
    flip_bits(const Bits* keys, Bits* flipped, std::size_t count, Bits mask) {
  for (std::size_t i = grid_thread(); i < count; i += grid_threads())
    flipped[i] = keys[i] ^ mask;
}

/// Sorts the keys as `Key`, with the bits of `mask` flipped meanwhile. That lets one of CUB's
/// instantiations serve both directions, for two more passes.
template <class Key, bool Descending = false>
bool sort_as(stream_work& work, const sort_request& request, std::uint64_t mask) {
  using bits = std::conditional_t<sizeof(Key) == 4, std::uint32_t, std::uint64_t>;
  const std::size_t count = request.length;
  const auto* keys = static_cast<const bits*>(request.keys);
  auto* sorted = static_cast<bits*>(request.sorted_keys);
  const auto has_nan = [&](const bits* array, std::size_t items, std::size_t step) {
    if (!std::is_floating_point_v<Key>)
      return false;
    int* found = work.take<int>(1);
    work.fill(found, 0, sizeof(int));
    work.launch(find_nan<bits>, work.blocks_for(items), array, items, step, found);
    return work.is_set(found);
  };
  const auto flip = [&](const bits* from) {
    if (mask != 0)
      work.launch(flip_bits<bits>, work.blocks_for(count), from, sorted, count,
                  static_cast<bits>(mask));
  };

  // CUB puts any NaN at one of the ends. Only a sort that destroys its input must look earlier.
  const bool in_place = keys == sorted;
  if (in_place && has_nan(keys, count, 1))
    return false;
  flip(keys);
  cub_sort_keys<Key, Descending>(work, reinterpret_cast<const Key*>(mask != 0 ? sorted : keys),
                                 reinterpret_cast<Key*>(sorted), count);
  flip(sorted);
  return in_place || !has_nan(sorted, 2, count - 1);
}

}  // namespace

bool is_plain_sort(const sort_request& request) {
  return request.rows == 1 && request.length > tile_items && request.keep == request.length &&
         request.key_type != number_type::float16 && request.ties == tie_break::index &&
         request.sorted_keys != nullptr && request.sorted_values == nullptr &&
         request.indices == nullptr;
}

bool plain_sort(stream_work& work, const sort_request& request) {
  using enum number_type;
  const number_type type = request.key_type;
  if (type == float32)
    return request.descending ? sort_as<float, true>(work, request, 0)
                              : sort_as<float>(work, request, 0);
  if (type == float64)
    return sort_as<double>(work, request, request.descending ? key_order<std::uint64_t>::sign : 0);
  const std::uint64_t mask = request.descending ? ~std::uint64_t{0} : 0;
  if (type == int32)
    return sort_as<std::int32_t>(work, request, mask);
  if (type == uint32)
    return sort_as<std::uint32_t>(work, request, mask);
  return type == int64 ? sort_as<std::int64_t>(work, request, mask)
                       : sort_as<std::uint64_t>(work, request, mask);
}

}  // namespace troupe::gpu
