#pragma once

// The map of <troupe/pool_evolution.hpp> on a CUDA device, for CUDA source files.

#include <algorithm>
#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <type_traits>

#include <troupe/gpu.hpp>
#include <troupe/pool_evolution.hpp>

namespace troupe::gpu {
namespace detail {

template <class T, class Change>
struct evolve_lane {
  T* individuals;
  std::size_t size;
  std::size_t lanes;
  random_key key;
  Change change;

  __device__ void operator()(std::size_t lane) const {
    for (std::size_t i = lane; i < size; i += lanes) {
      random_stream random{key, i};
      change(individuals[i], random);
    }
  }
};

/// Device memory that only grows, since allocating it takes longer than a small generation.
struct reused_memory {
  void* at_least(std::size_t bytes) {
    if (bytes > capacity) {
      capacity = 0;
      memory.reset();
      void* larger = nullptr;
      check(cudaMalloc(&larger, bytes), "cannot allocate device memory");
      memory.reset(larger);
      capacity = bytes;
    }
    return memory.get();
  }

  std::mutex in_use;
  std::unique_ptr<void, cudaError_t (*)(void*)> memory{nullptr, cudaFree};
  std::size_t capacity = 0;
};

inline int current_device() {
  need_device();
  int device = 0;
  check(cudaGetDevice(&device), "cannot ask for the current CUDA device");
  return device;
}

/// The threads of a pool each have a current device of their own, so this remembers its maker's.
template <class T, class Change>
struct device_mapper {
  Change change;
  int device = current_device();
  std::shared_ptr<reused_memory> kept = std::make_shared<reused_memory>();

  void operator()(std::span<T> all, random_key key, std::size_t degree) const {
    if (all.empty())
      return;
    const std::scoped_lock lock{kept->in_use};
    check(cudaSetDevice(device), "cannot select a CUDA device");
    T* individuals = static_cast<T*>(kept->at_least(all.size_bytes()));
    check(cudaMemcpy(individuals, all.data(), all.size_bytes(), cudaMemcpyHostToDevice),
          "cannot copy to the device");
    const std::size_t lanes = degree == 0 ? all.size() : std::min(degree, all.size());
    gpu::parallel_for(lanes, evolve_lane<T, Change>{individuals, all.size(), lanes, key, change});
    check(cudaMemcpy(all.data(), individuals, all.size_bytes(), cudaMemcpyDeviceToHost),
          "cannot copy from the device");
  }
};

}  // namespace detail

/// A map that calls the `__device__` functor `change(individual, random)`. Each generation's
/// individuals are copied to the device and back, and the phase's degree is the most device
/// threads. Copies of the map share one allocation, and take turns with it.
///
/// It uses the device that is current now, such as after `select_device`, on whichever thread it
/// runs. Throws `error` if there is no device. Nothing falls back to the CPU.
template <class T, class Change>
evolution_map<T> device_map(const Change& change) {
  static_assert(std::is_trivially_copyable_v<T>, "individuals are copied to the device as bytes");
  return [map = detail::device_mapper<T, Change>{change}](std::span<T> all,
                                                          const evolution_phase& phase) {
    map(all, phase.key(), phase.degree());
  };
}

}  // namespace troupe::gpu
