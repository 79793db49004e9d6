#pragma once

#include <cstddef>

#include <cuda_runtime.h>

#include "tests/gpu/emulator/radix_sort.hpp"

// Stands in for the CUB calls that Troupe makes.

namespace cub {

template <class T>
struct DoubleBuffer {
  DoubleBuffer() = default;
  DoubleBuffer(T* current, T* alternate) : d_buffers{current, alternate} {}

  T* Current() const { return d_buffers[selector]; }
  T* Alternate() const { return d_buffers[selector ^ 1]; }

  T* d_buffers[2] = {};
  int selector = 0;
};

class DeviceRadixSort {
 public:
  template <class... Arguments>
  static cudaError_t SortKeys(Arguments&&... arguments) {
    return sort_keys(false, arguments...);
  }

  template <class... Arguments>
  static cudaError_t SortKeysDescending(Arguments&&... arguments) {
    return sort_keys(true, arguments...);
  }

  template <class Key, class Value>
  static cudaError_t SortPairs(void* temporary, std::size_t& bytes, DoubleBuffer<Key>& keys,
                               DoubleBuffer<Value>& values, std::size_t count, int begin_bit,
                               int end_bit, cudaStream_t stream = nullptr) {
    return emulator::radix_sort(
        {temporary, count, emulator::kind_of<Key>(), false, begin_bit, end_bit,
         either_buffer(keys, temporary, count), either_buffer(values, temporary, count)},
        bytes, stream);
  }

 protected:
  /// CUB does not promise which buffer holds the result, so here the count decides.
  template <class T>
  static emulator::sorted_array either_buffer(DoubleBuffer<T>& buffers, const void* temporary,
                                              std::size_t count) {
    const T* input = buffers.Current();
    if (temporary != nullptr && count % 2 == 1)
      buffers.selector ^= 1;
    return {sizeof(T), input, buffers.Current(), buffers.Alternate()};
  }

  template <class Key>
  static cudaError_t sort_keys(bool descending, void* temporary, std::size_t& bytes,
                               const Key* keys, Key* sorted, std::size_t count, int begin_bit,
                               int end_bit, cudaStream_t stream) {
    if (keys == sorted)
      return cudaErrorInvalidValue;
    return emulator::radix_sort({temporary,
                                 count,
                                 emulator::kind_of<Key>(),
                                 descending,
                                 begin_bit,
                                 end_bit,
                                 {sizeof(Key), keys, sorted, nullptr},
                                 {}},
                                bytes, stream);
  }

  template <class Key>
  static cudaError_t sort_keys(bool descending, void* temporary, std::size_t& bytes,
                               DoubleBuffer<Key>& keys, std::size_t count, int begin_bit,
                               int end_bit, cudaStream_t stream) {
    return emulator::radix_sort({temporary,
                                 count,
                                 emulator::kind_of<Key>(),
                                 descending,
                                 begin_bit,
                                 end_bit,
                                 either_buffer(keys, temporary, count),
                                 {}},
                                bytes, stream);
  }
};

}  // namespace cub
