#pragma once

#include <cub/device/device_radix_sort.cuh>

namespace cub {

class DeviceSegmentedRadixSort : DeviceRadixSort {
 public:
  template <class Key, class Value>
  static cudaError_t SortPairs(void* temporary, std::size_t& bytes, DoubleBuffer<Key>& keys,
                               DoubleBuffer<Value>& values, int count, int segments,
                               const int* begins, const int* ends, int begin_bit, int end_bit,
                               cudaStream_t stream) {
    const auto size = static_cast<std::size_t>(count);
    return emulator::radix_sort({temporary, size, emulator::kind_of<Key>(), false, begin_bit,
                                 end_bit, either_buffer(keys, temporary, size),
                                 either_buffer(values, temporary, size), segments, begins, ends},
                                bytes, stream);
  }
};

}  // namespace cub
