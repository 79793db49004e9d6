#include <cstdint>

#include <cub/device/device_radix_sort.cuh>

#include "gpu/cuda/sort/kernels/cub_sorts.hpp"

namespace troupe::gpu {

template <class Key, bool Descending>
void cub_sort_keys(stream_work& work, const Key* keys, Key* sorted, std::size_t count) {
  const auto sort = [&](auto&&... arrays) {
    std::size_t bytes = 0;
    const auto call = [&](void* temporary) {
      constexpr int bits = sizeof(Key) * 8;
      if constexpr (Descending)
        return cub::DeviceRadixSort::SortKeysDescending(temporary, bytes, arrays..., count, 0, bits,
                                                        work.stream());
      else
        return cub::DeviceRadixSort::SortKeys(temporary, bytes, arrays..., count, 0, bits,
                                              work.stream());
    };
    check_cuda(call(nullptr), "plan a radix sort");
    void* temporary = work.take<std::byte>(bytes);
    if (!work.rehearsal())
      check_cuda(call(temporary), "start a radix sort");
  };
  if (keys != sorted)
    return sort(keys, sorted);
  cub::DoubleBuffer<Key> buffers{sorted, work.take<Key>(count)};
  sort(buffers);
  if (buffers.Current() != sorted)
    work.copy(sorted, buffers.Current(), count * sizeof(Key));
}

template <class Key>
using keys_sort = void(stream_work&, const Key*, Key*, std::size_t);

template keys_sort<float> cub_sort_keys<float, false>;
template keys_sort<float> cub_sort_keys<float, true>;
template keys_sort<double> cub_sort_keys<double, false>;
template keys_sort<std::int32_t> cub_sort_keys<std::int32_t, false>;
template keys_sort<std::int64_t> cub_sort_keys<std::int64_t, false>;
template keys_sort<std::uint32_t> cub_sort_keys<std::uint32_t, false>;
template keys_sort<std::uint64_t> cub_sort_keys<std::uint64_t, false>;

}  // namespace troupe::gpu
