#pragma once

#include <cstddef>
#include <type_traits>

#include "tests/gpu/emulator/runtime_api.hpp"

// The order that CUB documents for its radix sort: stable, by the keys' transformed bits, with the
// two zeros equal and no care for NaN.

namespace emulator {

enum class key_kind { unsigned_integer, signed_integer, floating };

template <class Key>
constexpr key_kind kind_of() {
  if (std::is_floating_point_v<Key>)
    return key_kind::floating;
  return std::is_signed_v<Key> ? key_kind::signed_integer : key_kind::unsigned_integer;
}

struct sorted_array {
  std::size_t width;
  const void* input;
  void* output;
  void* spoiled;  ///< The other of two buffers, if there are two.
};

struct radix_sort_call {
  void* temporary;  ///< Null asks only for its size.
  std::size_t count;
  key_kind kind;
  bool descending;
  int begin_bit;
  int end_bit;
  sorted_array keys;
  sorted_array values;
  int segments = 0;  ///< If not 0, each is sorted by itself.
  const int* begins = nullptr;
  const int* ends = nullptr;
};

cudaError_t radix_sort(const radix_sort_call& call, std::size_t& temporary_bytes,
                       cudaStream_t stream);

}  // namespace emulator
