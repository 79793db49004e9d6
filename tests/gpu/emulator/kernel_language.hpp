#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <functional>

// CUDA's language for kernels. Each thread is a fiber, and one block runs at a time, so a static
// variable serves as shared memory and a plain update as an atomic one.

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names.
#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static

struct dim3 {
  constexpr dim3(unsigned width = 1, unsigned height = 1, unsigned depth = 1)
      : x{width}, y{height}, z{depth} {}
  unsigned x, y, z;
};

struct uint2 {
  unsigned x, y;
};

struct uint4 {
  unsigned x, y, z, w;
};

extern dim3 gridDim, blockDim, blockIdx, threadIdx;

namespace emulator {

/// Runs `kernel` on every thread. Returns false if threads wait for each other forever.
bool run_grid(dim3 grid, dim3 block, const std::function<void()>& kernel);

void block_barrier(const char* file, int line);
void warp_barrier(const char* file, int line);

/// Waits for the whole warp, and returns what each of its 32 lanes gave.
const std::uint64_t* warp_exchange(unsigned mask, std::uint64_t given);

unsigned lane();

void count_read(std::size_t bytes);

}  // namespace emulator

#define TROUPE_CUDA_COUNT_READ(bytes) emulator::count_read(bytes)

inline void __syncthreads(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  emulator::block_barrier(file, line);
}

inline void __syncwarp(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  emulator::warp_barrier(file, line);
}

template <class T>
T __shfl_sync(unsigned mask, T value, int lane) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8);
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  std::memcpy(&value, emulator::warp_exchange(mask, bits) + (lane & 31), sizeof value);
  return value;
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int lanes) {
  return __shfl_sync(mask, value, static_cast<int>(emulator::lane()) ^ lanes);
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned distance) {
  const unsigned lane = emulator::lane();
  return __shfl_sync(mask, value, static_cast<int>(lane + distance < 32 ? lane + distance : lane));
}

// There is no __reduce_or_sync, as on the oldest GPUs that Troupe supports.
inline unsigned __ballot_sync(unsigned mask, bool vote) {
  const std::uint64_t* given = emulator::warp_exchange(mask, unsigned{vote} << emulator::lane());
  unsigned votes = 0;
  for (int lane = 0; lane < 32; ++lane)
    votes |= given[lane];
  return votes;
}

inline int __popc(unsigned bits) {
  return std::popcount(bits);
}

inline int __ffs(int bits) {
  return __builtin_ffs(bits);
}
// NOLINTEND(bugprone-reserved-identifier)

template <class T>
T atomicAdd(T* target, T value) {
  const T before = *target;
  *target += value;
  return before;
}

template <class T>
T atomicOr(T* target, T value) {
  const T before = *target;
  *target |= value;
  return before;
}
