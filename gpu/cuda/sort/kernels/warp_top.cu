#include <algorithm>

#include "gpu/cuda/sort/algorithms.hpp"
#include "gpu/cuda/sort/kernels/network.hpp"

namespace troupe::gpu {
namespace {

constexpr unsigned block_warps = block_threads / warp_lanes;

/// One round of top-k. Each row has `count` candidates, cut into `parts` of at least `keep`.
/// Candidates with equal keys stand in the order of their indices, and so do the winners.
struct top_round {
  const std::uint64_t* candidates;  ///< Indices within the row, or null for the row itself.
  std::size_t count;
  std::size_t parts;
  std::uint64_t* winners;  ///< Null in the last round, which writes the request's outputs.
};

/// The lowest `32 * Held` items that a warp has been offered. An item that beats the current k-th
/// waits in shared memory until there are enough to be worth a pass through the network.
template <int Words, int Held>
struct warp_best {
  static constexpr unsigned slots = Held * warp_lanes;
  using queue_type = shared_items<Words, slots + warp_lanes>;

  __device__ __forceinline__ warp_best(queue_type& storage, unsigned wanted)
      : queue{storage}, keep{wanted}, threshold{item<Words>::padding()} {
#pragma unroll
    for (int i = 0; i < Held; ++i)
      best[i] = threshold;
  }

  /// Every lane offers one item, which may be padding.
  __device__ __forceinline__ void offer(const item<Words>& offered) {
    const bool passes = offered < threshold;
    const unsigned passing = __ballot_sync(all_lanes, passes);
    if (passes)
      queue.put(queued + __popc(passing & ((1U << threadIdx.x % warp_lanes) - 1)), offered);
    queued += __popc(passing);
    if (queued >= slots)
      absorb();
  }

  /// Takes up to `slots` items off the end of the queue.
  __device__ __forceinline__ void absorb() {
    const unsigned lane = threadIdx.x % warp_lanes;
    const unsigned first = queued > slots ? queued - slots : 0;
    item<Words> fresh[Held];
    __syncwarp();
#pragma unroll
    for (int i = 0; i < Held; ++i) {
      const unsigned slot = first + i * warp_lanes + lane;
      fresh[i] = item<Words>::padding();
      if (slot < queued)
        fresh[i] = queue.get(slot);
    }
    __syncwarp();
    queued = first;
    sort_lanes(fresh, slots);
    // The lower of each mirrored pair are the lowest half of all, and they rise and then fall.
#pragma unroll
    for (int i = 0; i < Held; ++i)
      keep_one(best[i], from_lane(fresh[Held - 1 - i], warp_lanes - 1 - lane), true);
    merge_lanes(best, warp_lanes / 2);
    item<Words> last = best[0];
#pragma unroll
    for (unsigned i = 1; i < unsigned{Held}; ++i)
      last = choose(i == (keep - 1) % Held, best[i], last);
    threshold = from_lane(last, (keep - 1) / Held);
  }

  /// Leaves the sorted items in the queue, for any lane to read.
  __device__ __forceinline__ void finish() {
    if (queued > 0)
      absorb();
#pragma unroll
    for (int i = 0; i < Held; ++i)
      queue.put(threadIdx.x % warp_lanes * Held + i, best[i]);
    __syncwarp();
  }

  queue_type& queue;
  unsigned keep;
  unsigned queued = 0;
  item<Words> threshold;
  item<Words> best[Held];
};

__device__ __forceinline__ unsigned or_of_lanes(unsigned bits) {
#if __CUDA_ARCH__ >= 800
  return __reduce_or_sync(all_lanes, bits);
#else
#pragma unroll
  for (int distance = warp_lanes / 2; distance > 0; distance /= 2)
    bits |= __shfl_xor_sync(all_lanes, bits, distance);
  return bits;
#endif
}

/// A warp finds the first `keep` of one part of one row.
template <class Layout, int Held>
__global__ void __launch_bounds__(block_threads, resident_blocks<Layout>)
    top_of_parts(device_rows rows, top_round round) {
  using best_type = warp_best<Layout::words, Held>;
  constexpr unsigned in_flight = Layout::words == 5 ? 4 : 8;
  __shared__ typename best_type::queue_type queues[block_warps];
  const unsigned lane = threadIdx.x % warp_lanes;
  const std::size_t warp = grid_thread() / warp_lanes;
  if (warp >= rows.rows * round.parts)
    return;
  std::size_t row = warp;
  std::size_t start = 0;
  auto size = static_cast<unsigned>(round.count);
  if (round.parts > 1) {
    row = warp / round.parts;
    start = part_start(round.count, round.parts, warp % round.parts);
    size =
        static_cast<unsigned>(part_start(round.count, round.parts, warp % round.parts + 1) - start);
  }
  const std::size_t row_start = row * rows.length;
  const auto index_of = [&](unsigned position) -> std::size_t {
    return round.candidates != nullptr ? round.candidates[row * round.count + start + position]
                                       : start + position;
  };

  best_type top{queues[threadIdx.x / warp_lanes], static_cast<unsigned>(rows.keep)};
  for (unsigned base = 0; base < size; base += in_flight * warp_lanes) {
    // Most groups of 32 hold nothing that beats the threshold. This finds the rest, which are read
    // again from the cache. A lane beyond the end repeats the last item.
    const auto position = [&](unsigned group) { return base + group * warp_lanes + lane; };
    const auto clamped = [&](unsigned group) {
      return position(group) < size ? position(group) : size - 1;
    };
    typename Layout::loaded loaded[in_flight];
    if (round.candidates == nullptr) {
#pragma unroll
      for (unsigned group = 0; group < in_flight; ++group)
        loaded[group] = Layout::load(rows, row_start + start + clamped(group));
    } else {
#pragma unroll
      for (unsigned group = 0; group < in_flight; ++group)
        loaded[group] = Layout::load(rows, row_start + index_of(clamped(group)));
    }
    unsigned groups = 0;
#pragma unroll
    for (unsigned group = 0; group < in_flight; ++group)
      if (position(group) < size &&
          Layout::make(rows, loaded[group], position(group)) < top.threshold)
        groups |= 1U << group;
#pragma unroll 1
    for (groups = or_of_lanes(groups); groups != 0; groups &= groups - 1) {
      const unsigned group = __ffs(static_cast<int>(groups)) - 1;
      const auto again = Layout::load(rows, row_start + index_of(clamped(group)));
      top.offer(choose(position(group) < size, Layout::make(rows, again, position(group)),
                       item<Layout::words>::padding()));
    }
  }
  top.finish();

#pragma unroll 1
  for (unsigned place = lane; place < rows.keep; place += warp_lanes) {
    const std::size_t index = index_of(top.queue.get(place).position());
    const std::size_t target = warp * rows.keep + place;
    if (round.winners != nullptr) {
      round.winners[target] = index;
      continue;
    }
    if (rows.keys.output != nullptr)
      rows.keys.store(target, rows.keys.load(row_start + index));
    if (rows.values.output != nullptr)
      rows.values.store(target, rows.values.load(row_start + index));
    if (rows.indices != nullptr)
      rows.indices[target] = static_cast<std::int64_t>(index);
  }
}

template <class Layout>
auto kernel_for(std::size_t keep) {
  if (keep <= warp_lanes)
    return top_of_parts<Layout, 1>;
  if (keep <= 2 * warp_lanes)
    return top_of_parts<Layout, 2>;
  return keep <= 4 * warp_lanes ? top_of_parts<Layout, 4> : top_of_parts<Layout, 8>;
}

}  // namespace

void warp_top(stream_work& work, const sort_request& request) {
  const device_rows rows{request};
  // Parts fill the device, but each is long enough for its threshold to drop most of it.
  const std::size_t wanted_parts = work.full_grid() * block_warps / 2 / rows.rows;
  const std::size_t least_part = std::max<std::size_t>(1024, 8 * rows.keep);
  for (top_round round{.count = rows.length};;) {
    round.parts = std::max(std::min(wanted_parts, round.count / least_part),
                           divide_up(round.count, most_narrow_items));
    const std::size_t warps = rows.rows * round.parts;
    round.winners = round.parts == 1 ? nullptr : work.take<std::uint64_t>(warps * rows.keep);
    with_layout(rows, [&]<class Layout>(Layout) {
      work.launch(kernel_for<Layout>(rows.keep), divide_up(warps, block_warps), rows, round);
    });
    if (round.parts == 1)
      return;
    round = {.candidates = round.winners, .count = round.parts * rows.keep};
  }
}

}  // namespace troupe::gpu
