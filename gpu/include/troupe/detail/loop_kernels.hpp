#pragma once

// The kernels behind <troupe/gpu.hpp>, and the order of their launches. The includer supplies
// CUDA's names: `__global__`, `threadIdx` and so on.

#include <algorithm>
#include <cstddef>
#include <type_traits>

namespace troupe::gpu::detail {

struct launch_shape {
  unsigned blocks;
  unsigned threads;
};

/// A larger grid would be no faster, since each thread strides over the rest.
inline launch_shape shape_for(std::size_t size) {
  constexpr unsigned threads = 256;
  constexpr std::size_t max_blocks = 4096;
  return {static_cast<unsigned>(std::min(max_blocks, (size - 1) / threads + 1)), threads};
}

template <class Body>
// NOLINTNEXTLINE(performance-unnecessary-value-param): the device cannot follow a reference.
__global__ void for_each_index(std::size_t size, Body body) {
  const std::size_t stride = std::size_t{gridDim.x} * blockDim.x;
  for (std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < size; i += stride)
    body(i);
}

template <class Body>
struct visit_cell {
  std::size_t columns;
  Body body;

  __device__ void operator()(std::size_t cell) const { body(cell / columns, cell % columns); }
};

template <class T, class Map, class Combine>
struct fold_leaf {
  T* totals;
  std::size_t size;
  std::size_t leaf;
  T identity;
  Map map;
  Combine combine;

  __device__ void operator()(std::size_t index) const {
    T total = identity;
    for (std::size_t i = index * leaf; i < size && i < (index + 1) * leaf; ++i)
      total = combine(total, static_cast<T>(map(i)));
    totals[index] = total;
  }
};

/// The same for all leaves, a thread each. Alone, neighbouring threads would map items a whole leaf
/// apart. So they map neighbouring items of each other's leaves, and pass them through shared
/// memory.
template <class T, class Map, class Combine>
// NOLINTNEXTLINE(performance-unnecessary-value-param): as above.
__global__ void fold_leaves(std::size_t leaves, fold_leaf<T, Map, Combine> all) {
  constexpr unsigned threads = 256;
  constexpr unsigned width = sizeof(T) < 4 ? 32 : 128 / sizeof(T);
  struct alignas(T) item {
    unsigned char bytes[sizeof(T)];
  };
  __shared__ item tile[threads][width + 1];
  for (std::size_t first = std::size_t{blockIdx.x} * threads; first < leaves;
       first += std::size_t{gridDim.x} * threads) {
    const auto index_of = [&](unsigned leaf, std::size_t within) {
      return within < all.leaf && first + leaf < leaves ? (first + leaf) * all.leaf + within
                                                        : all.size;
    };
    T total = all.identity;
    for (std::size_t done = 0; done < all.leaf && done < all.size; done += width) {
      for (unsigned slot = threadIdx.x; slot < threads * width; slot += threads) {
        if (const std::size_t i = index_of(slot / width, done + slot % width); i < all.size)
          *reinterpret_cast<T*>(&tile[slot / width][slot % width]) = static_cast<T>(all.map(i));
      }
      __syncthreads();
      for (unsigned step = 0; step < width && index_of(threadIdx.x, done + step) < all.size; ++step)
        total = all.combine(total, *reinterpret_cast<const T*>(&tile[threadIdx.x][step]));
      __syncthreads();
    }
    if (first + threadIdx.x < leaves)
      all.totals[first + threadIdx.x] = total;
  }
}

template <class T, class Combine>
struct fold_pair {
  T* totals;
  std::size_t distance;
  Combine combine;

  __device__ void operator()(std::size_t pair) const {
    T* left = totals + 2 * distance * pair;
    *left = combine(*left, left[distance]);
  }
};

inline std::size_t leaf_count(std::size_t size, std::size_t leaf) {
  return (size - 1) / leaf + 1;
}

/// Leaves the result in the first of `leaf_count` totals, bracketed as on the CPU.
/// `launch(size, body, kernel)` runs the kernel, by default `for_each_index`. `size` is not 0.
template <class Launch, class T, class Map, class Combine>
void reduce_into(const Launch& launch, T* totals, std::size_t size, std::size_t leaf,
                 const T& identity, const Map& map, const Combine& combine) {
  const std::size_t leaves = leaf_count(size, leaf);
  const fold_leaf<T, Map, Combine> all{totals, size, leaf, identity, map, combine};
  // A larger item fills a memory transaction by itself.
  if constexpr (std::is_trivially_copyable_v<T> && sizeof(T) <= 32)
    launch(leaves, all, fold_leaves<T, Map, Combine>);
  else
    launch(leaves, all);
  for (std::size_t distance = 1; distance < leaves; distance *= 2)
    launch((leaves + distance - 1) / (2 * distance),
           fold_pair<T, Combine>{totals, distance, combine});
}

}  // namespace troupe::gpu::detail
