#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda_runtime.h>

#include <troupe/sort_request.hpp>

#include "gpu/sort/key_order.hpp"

// A request as the kernels see it. Widths are data here, and the same for all threads, so the
// branches on them cost little and one kernel serves every type.

// The emulator counts what the kernels read of their inputs.
#ifndef TROUPE_CUDA_COUNT_READ
#define TROUPE_CUDA_COUNT_READ(bytes)
#endif

namespace troupe::gpu {

/// An input array, with its order and the output that it is gathered into.
struct column {
  static column of(const void* input, void* output, number_type type, bool descending) {
    return {input, output, static_cast<unsigned>(size_of(type)), with_bits_of(type, [&](auto zero) {
              const auto narrow = key_order<decltype(zero)>::of(type, descending);
              return key_order<std::uint64_t>{narrow.is_float, narrow.flip};
            })};
  }

  template <class Bits>
  [[nodiscard]] __device__ key_order<Bits> order_of() const {
    return {order.is_float, static_cast<Bits>(order.flip)};
  }

  [[nodiscard]] __device__ std::uint64_t load(std::size_t at) const {
    TROUPE_CUDA_COUNT_READ(width);
    if (width == 4)
      return static_cast<const std::uint32_t*>(input)[at];
    if (width == 8)
      return static_cast<const std::uint64_t*>(input)[at];
    return static_cast<const std::uint16_t*>(input)[at];
  }

  __device__ void store(std::size_t at, std::uint64_t bits) const {
    if (width == 4)
      static_cast<std::uint32_t*>(output)[at] = static_cast<std::uint32_t>(bits);
    else if (width == 8)
      static_cast<std::uint64_t*>(output)[at] = bits;
    else
      static_cast<std::uint16_t*>(output)[at] = static_cast<std::uint16_t>(bits);
  }

  [[nodiscard]] __device__ std::uint64_t ordinal(std::uint64_t bits) const {
    if (width == 4)
      return order_of<std::uint32_t>().ordinal(static_cast<std::uint32_t>(bits));
    if (width == 8)
      return order.ordinal(bits);
    return order_of<std::uint16_t>().ordinal(static_cast<std::uint16_t>(bits));
  }

  const void* input;
  void* output;
  unsigned width;
  key_order<std::uint64_t> order;  ///< Its `flip` has only the low `width` bytes.
};

struct device_rows {
  explicit device_rows(const sort_request& request)
      : rows{request.rows},
        length{request.length},
        keep{request.keep},
        keys{column::of(request.keys, request.sorted_keys, request.key_type, request.descending)},
        values{column::of(request.values, request.sorted_values, request.value_type,
                          request.ties == tie_break::values_descending)},
        indices{request.indices},
        values_break_ties{request.ties != tie_break::index} {}

  std::size_t rows;
  std::size_t length;
  std::size_t keep;
  column keys;
  column values;
  std::int64_t* indices;
  bool values_break_ties;
};

__device__ inline std::size_t grid_thread() {
  return std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

__device__ inline std::size_t grid_threads() {
  return std::size_t{gridDim.x} * blockDim.x;
}

/// Where one of `parts` nearly equal parts of `count` items starts.
__device__ inline std::size_t part_start(std::size_t count, std::size_t parts, std::size_t part) {
  const std::size_t longer = count % parts;
  return part * (count / parts) + (part < longer ? part : longer);
}

}  // namespace troupe::gpu
