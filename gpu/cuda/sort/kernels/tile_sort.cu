#include <bit>

#include "gpu/cuda/sort/algorithms.hpp"
#include "gpu/cuda/sort/kernels/network.hpp"

namespace troupe::gpu {
namespace {

constexpr int held = tile_items / block_threads;

/// One step of a merge between warps, with the thread `partner`.
template <bool Mirror, int Words>
__device__ __forceinline__ void shared_step(item<Words> (&items)[held],
                                            shared_items<Words, tile_items>& tile,
                                            unsigned partner) {
#pragma unroll
  for (int i = 0; i < held; ++i)
    tile.put(threadIdx.x * held + i, items[i]);
  __syncthreads();
#pragma unroll
  for (int i = 0; i < held; ++i)
    keep_one(items[i], tile.get(partner * held + (Mirror ? held - 1 - i : i)),
             threadIdx.x < partner);
  __syncthreads();
}

/// A block sorts one tile, which holds as many rows as fit when each is padded to `1 << run_bits`.
/// For global memory, neighbouring threads take neighbouring slots.
template <class Layout>
__global__ void __launch_bounds__(block_threads, resident_blocks<Layout>)
    sort_tiles(device_rows rows, const std::uint64_t* selected, unsigned count, unsigned run_bits) {
  using item_type = item<Layout::words>;
  __shared__ shared_items<Layout::words, tile_items> tile;
  const unsigned run = 1U << run_bits;
  const std::size_t first_row = std::size_t{blockIdx.x} * (tile_items >> run_bits);
  const auto slot = [](int i) { return i * block_threads + threadIdx.x; };
  const auto row = [&](int i) { return first_row + (slot(i) >> run_bits); };
  const auto place = [&](int i) { return slot(i) & (run - 1); };
  const auto is_among = [&](int i, std::size_t first) {
    return row(i) < rows.rows && place(i) < first;
  };

  std::uint32_t positions[held] = {};
  typename Layout::loaded loaded[held] = {};
#pragma unroll
  for (int i = 0; i < held; ++i) {
    positions[i] = place(i);
    if (selected != nullptr && is_among(i, count))
      positions[i] = static_cast<std::uint32_t>(selected[row(i) * count + place(i)]);
  }
#pragma unroll
  for (int i = 0; i < held; ++i)
    if (is_among(i, count))
      loaded[i] = Layout::load(rows, row(i) * rows.length + positions[i]);
#pragma unroll
  for (int i = 0; i < held; ++i)
    tile.put(slot(i), choose(is_among(i, count), Layout::make(rows, loaded[i], positions[i]),
                             item_type::padding()));
  __syncthreads();

  // From here a thread writes only the slots that it reads now, so no barrier is needed between.
  item_type items[held];
#pragma unroll
  for (int i = 0; i < held; ++i)
    items[i] = tile.get(threadIdx.x * held + i);
  sort_lanes(items, run);
#pragma unroll 1
  for (unsigned threads = 2 * warp_lanes; threads * held <= run; threads *= 2) {
    shared_step<true>(items, tile, threadIdx.x ^ (threads - 1));
#pragma unroll 1
    for (unsigned distance = threads / 4; distance >= warp_lanes; distance /= 2)
      shared_step<false>(items, tile, threadIdx.x ^ distance);
    merge_lanes(items, warp_lanes / 2);
  }
#pragma unroll
  for (int i = 0; i < held; ++i)
    tile.put(threadIdx.x * held + i, items[i]);
  __syncthreads();

#pragma unroll
  for (int i = 0; i < held; ++i) {
    positions[i] = tile.get(slot(i)).position();
    if (rows.indices != nullptr && is_among(i, rows.keep))
      rows.indices[row(i) * rows.keep + place(i)] = positions[i];
  }
#pragma unroll 1
  for (int turn = 0; turn < 2; ++turn) {
    const column array = turn == 0 ? rows.keys : rows.values;
    if (array.output == nullptr)
      continue;
    std::uint64_t bits[held] = {};
#pragma unroll
    for (int i = 0; i < held; ++i)
      if (is_among(i, rows.keep))
        bits[i] = array.load(row(i) * rows.length + positions[i]);
    // The output may be the input.
    __syncthreads();
#pragma unroll
    for (int i = 0; i < held; ++i)
      if (is_among(i, rows.keep))
        array.store(row(i) * rows.keep + place(i), bits[i]);
  }
}

}  // namespace

void tile_sort(stream_work& work, const sort_request& request, const std::uint64_t* selected,
               std::size_t count) {
  const device_rows rows{request};
  const auto run_bits = static_cast<unsigned>(std::bit_width(count - 1));
  with_layout(rows, [&]<class Layout>(Layout) {
    work.launch(sort_tiles<Layout>, divide_up(rows.rows, tile_items >> run_bits), rows, selected,
                static_cast<unsigned>(count), run_bits);
  });
}

}  // namespace troupe::gpu
