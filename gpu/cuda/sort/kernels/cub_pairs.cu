#include <cstdint>

#include <cub/device/device_radix_sort.cuh>

#include "gpu/cuda/sort/kernels/cub_sorts.hpp"

namespace troupe::gpu {

template <class Key, class Value>
std::size_t cub_pairs_bytes(std::size_t count, int bits) {
  cub::DoubleBuffer<Key> keys;
  cub::DoubleBuffer<Value> values;
  std::size_t bytes = 0;
  check_cuda(cub::DeviceRadixSort::SortPairs(nullptr, bytes, keys, values, count, 0, bits),
             "plan a radix sort");
  return bytes;
}

template <class Key, class Value>
void cub_sort_pairs(const stream_work& work, twin_buffer<Key>& keys, twin_buffer<Value>& values,
                    std::size_t count, int bits, void* temporary) {
  if (work.rehearsal())
    return;
  cub::DoubleBuffer<Key> cub_keys{keys.current, keys.spare};
  cub::DoubleBuffer<Value> cub_values{values.current, values.spare};
  std::size_t bytes = cub_pairs_bytes<Key, Value>(count, bits);
  check_cuda(cub::DeviceRadixSort::SortPairs(temporary, bytes, cub_keys, cub_values, count, 0, bits,
                                             work.stream()),
             "start a radix sort");
  keys = {cub_keys.Current(), cub_keys.Alternate()};
  values = {cub_values.Current(), cub_values.Alternate()};
}

template <class Key, class Value>
using pairs_sort = void(const stream_work&, twin_buffer<Key>&, twin_buffer<Value>&, std::size_t,
                        int, void*);

using std::uint32_t;
using std::uint64_t;
template std::size_t cub_pairs_bytes<uint32_t, uint32_t>(std::size_t, int);
template std::size_t cub_pairs_bytes<uint64_t, uint32_t>(std::size_t, int);
template std::size_t cub_pairs_bytes<uint64_t, uint64_t>(std::size_t, int);
template pairs_sort<uint32_t, uint32_t> cub_sort_pairs<uint32_t, uint32_t>;
template pairs_sort<uint64_t, uint32_t> cub_sort_pairs<uint64_t, uint32_t>;
template pairs_sort<uint64_t, uint64_t> cub_sort_pairs<uint64_t, uint64_t>;

}  // namespace troupe::gpu
