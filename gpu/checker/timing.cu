#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <vector>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

#include "gpu/checker/figures.hpp"
#include "gpu/checker/timing.hpp"
#include "gpu/cuda/resources.hpp"

namespace troupe::checker {
namespace {

using gpu::check_cuda;

constexpr std::size_t long_items = std::size_t{1} << 27;
constexpr std::size_t row_items = std::size_t{1} << 24;

template <class T>
struct device_array {
  explicit device_array(std::size_t count) : memory{gpu::make_device_memory(count * sizeof(T))} {}
  [[nodiscard]] T* get() const { return static_cast<T*>(memory.get()); }
  gpu::device_memory memory;
};

__global__ void fill_random(float* keys) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  std::uint64_t bits = (i + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  keys[i] = static_cast<float>(static_cast<std::int32_t>(bits >> 32)) * 0x1p-31F;
}

__global__ void number_rows(int* indices, int* offsets, int length) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  indices[i] = i % length;
  if (i <= static_cast<int>(row_items) / length)
    offsets[i] = i * length;
}

/// Median milliseconds of each, by the host's clock and until the device is idle. They take turns,
/// so that a change in the device's speed touches both.
std::array<double, 2> race(const std::array<std::function<void()>, 2>& rivals) {
  constexpr int rounds = 11;
  std::array<std::array<double, rounds>, 2> times{};
  for (int round = -2; round < rounds; ++round) {
    for (std::size_t rival = 0; rival < 2; ++rival) {
      check_cuda(cudaDeviceSynchronize(), "run a kernel");
      const auto start = std::chrono::steady_clock::now();
      rivals[rival]();
      check_cuda(cudaDeviceSynchronize(), "run a kernel");
      const std::chrono::duration<double, std::milli> time =
          std::chrono::steady_clock::now() - start;
      times[rival][std::max(round, 0)] = time.count();
    }
  }
  for (auto& series : times)
    std::sort(series.begin(), series.end());
  return {times[0][rounds / 2], times[1][rounds / 2]};
}

/// A CUB call with its temporary memory allocated beforehand.
template <class Call>
std::function<void()> prepared(Call call) {
  std::size_t bytes = 0;
  check_cuda(call(nullptr, bytes), "plan a CUB sort");
  const std::shared_ptr<void> temporary = gpu::make_device_memory(bytes);
  return [=]() mutable { check_cuda(call(temporary.get(), bytes), "run a CUB sort"); };
}

}  // namespace

bool time_beside_cub(gpu::cuda_device& device) {
  const device_array<float> keys{long_items}, sorted{long_items};
  const device_array<int> numbers{row_items}, sorted_numbers{row_items}, offsets{row_items};
  const device_array<std::int64_t> indices{row_items};
  fill_random<<<long_items / 256, 256>>>(keys.get());
  check_cuda(cudaGetLastError(), "launch a kernel");

  bool met = true;
  std::printf("%-38s %9s  %-18s %9s %8s  %s\n", "float32, by default on the device", "ms", "beside",
              "ms", "speedup", "target");
  const auto row = [&](const std::string& work, sort_request request, const char* peer_name,
                       const std::function<void()>& peer, double target) {
    const auto space =
        request.keys != nullptr ? gpu::memory_space::host : gpu::memory_space::device;
    if (space == gpu::memory_space::device) {
      request.keys = keys.get();
      request.sorted_keys = sorted.get();
    }
    const auto [ours, theirs] = race({[&] { device.sort(request, space); }, peer});
    std::printf("%-38s %9.3f  %-18s %9.3f %8.2f", work.c_str(), ours, peer_name, theirs,
                theirs / ours);
    if (target > 0)
      std::printf("  %.2f %s", target, theirs / ours >= target ? "met" : "MISSED");
    std::printf("\n");
    met &= report_speedup(work, peer_name, theirs / ours, target);
    return theirs;
  };

  for (const int length : {256, 1024, 4096, 65536}) {
    const int rows = static_cast<int>(row_items) / length;
    number_rows<<<row_items / 256, 256>>>(numbers.get(), offsets.get(), length);
    check_cuda(cudaGetLastError(), "launch a kernel");
    const auto segmented = prepared([&](void* temporary, std::size_t& bytes) {
      return cub::DeviceSegmentedSort::StableSortPairsDescending(
          temporary, bytes, keys.get(), sorted.get(), numbers.get(), sorted_numbers.get(),
          row_items, rows, offsets.get(), offsets.get() + 1);
    });
    for (const int keep : {8, 64, 256, 1024}) {
      if (keep > length)
        continue;
      row("top " + std::to_string(keep) + " of " + std::to_string(rows) + " rows of " +
              std::to_string(length),
          {.rows = static_cast<std::size_t>(rows),
           .length = static_cast<std::size_t>(length),
           .keep = static_cast<std::size_t>(keep),
           .descending = true,
           .indices = indices.get()},
          "CUB segmented sort", segmented, keep <= 256 && keep < length ? 3 : 0);
    }
  }

  // The type of the count picks CUB's offsets. Troupe's counts have 64 bits.
  const auto radix = [&](auto count) {
    return prepared([&, count](void* temporary, std::size_t& bytes) {
      return cub::DeviceRadixSort::SortKeys(temporary, bytes, keys.get(), sorted.get(), count);
    });
  };
  const sort_request all_keys{.length = long_items, .keep = long_items};
  row("sort 2^27 keys", all_keys, "CUB, 64-bit count", radix(long_items), 1 / 1.05);
  row("sort 2^27 keys", all_keys, "CUB, int count", radix(static_cast<int>(long_items)), 0);

  constexpr std::size_t bytes = long_items * sizeof(float);
  std::vector<float> pageable(2 * long_items);
  const gpu::pinned_memory pinned = gpu::make_pinned_memory(2 * bytes);
  for (float* host : {pageable.data(), static_cast<float*>(pinned.get())}) {
    check_cuda(cudaMemcpy(host, keys.get(), bytes, cudaMemcpyDeviceToHost), "copy from the device");
    const auto there_and_back = [&] {
      check_cuda(cudaMemcpy(sorted.get(), host, bytes, cudaMemcpyHostToDevice),
                 "copy to the device");
      check_cuda(cudaMemcpy(host + long_items, sorted.get(), bytes, cudaMemcpyDeviceToHost),
                 "copy from the device");
    };
    sort_request request = all_keys;
    request.keys = host;
    request.sorted_keys = host + long_items;
    row(host == pageable.data() ? "sort 2^27 keys in pageable memory"
                                : "sort 2^27 keys in pinned memory",
        request, "copies both ways", there_and_back, 0);
  }

  const auto copy = [&] {
    check_cuda(
        cudaMemcpy(sorted.get(), keys.get(), long_items * sizeof(float), cudaMemcpyDeviceToDevice),
        "copy within the device");
  };
  double copy_time = 0;
  for (const std::size_t keep : {100, 10'000}) {
    copy_time =
        row("top " + std::to_string(keep) + " of 2^27",
            {.length = long_items, .keep = keep, .descending = true, .indices = indices.get()},
            "copy of the keys", copy, 0);
  }
  std::printf("The copy read and wrote %.0f GB/s.\n",
              2 * long_items * sizeof(float) / copy_time / 1e6);
  return met;
}

}  // namespace troupe::checker
