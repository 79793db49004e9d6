#include <cub/device/device_segmented_radix_sort.cuh>

#include "gpu/cuda/sort/kernels/cub_sorts.hpp"

namespace troupe::gpu {

template <class Key>
std::size_t cub_sort_segments(const stream_work& work, twin_buffer<Key>& keys,
                              twin_buffer<std::uint32_t>& values, int count, int rows,
                              const int* offsets, int bits, void* temporary) {
  cub::DoubleBuffer<Key> cub_keys{keys.current, keys.spare};
  cub::DoubleBuffer<std::uint32_t> cub_values{values.current, values.spare};
  std::size_t bytes = 0;
  const auto sort = [&](void* room) {
    return cub::DeviceSegmentedRadixSort::SortPairs(
        room, bytes, cub_keys, cub_values, count, rows, offsets,
        offsets != nullptr ? offsets + 1 : nullptr, 0, bits, work.stream());
  };
  check_cuda(sort(nullptr), "plan a segmented sort");
  if (temporary == nullptr)
    return bytes;
  check_cuda(sort(temporary), "start a segmented sort");
  keys = {cub_keys.Current(), cub_keys.Alternate()};
  values = {cub_values.Current(), cub_values.Alternate()};
  return bytes;
}

template <class Key>
using segments_sort = std::size_t(const stream_work&, twin_buffer<Key>&,
                                  twin_buffer<std::uint32_t>&, int, int, const int*, int, void*);

template segments_sort<std::uint32_t> cub_sort_segments<std::uint32_t>;
template segments_sort<std::uint64_t> cub_sort_segments<std::uint64_t>;

}  // namespace troupe::gpu
