#pragma once

#include <cstddef>
#include <memory>

#include "gpu/cuda/work.hpp"
#include "gpu/cuda_backend.hpp"

// Owners of CUDA's handles. Releasing one fails only when the device already has, and the call that
// met that failure has reported it.

namespace troupe::gpu {

template <auto Release>
struct releaser {
  template <class Handle>
  void operator()(Handle* handle) const {
    if (Release(handle) != cudaSuccess)
      static_cast<void>(cudaGetLastError());
  }
};

using owned_stream = std::unique_ptr<CUstream_st, releaser<cudaStreamDestroy>>;
using owned_event = std::unique_ptr<CUevent_st, releaser<cudaEventDestroy>>;
using device_memory = std::unique_ptr<void, releaser<cudaFree>>;
using pinned_memory = std::unique_ptr<void, releaser<cudaFreeHost>>;

inline owned_stream make_stream() {
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  return owned_stream{stream};
}

inline owned_event make_event() {
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
  return owned_event{event};
}

inline device_memory make_device_memory(std::size_t bytes) {
  void* memory = nullptr;
  const std::string what = "allocate " + std::to_string(bytes) + " bytes on the device";
  const cudaError_t status = cudaMalloc(&memory, bytes);
  if (status == cudaErrorMemoryAllocation) {
    static_cast<void>(cudaGetLastError());
    throw out_of_device_memory{"CUDA failed to " + what + ": " + cudaGetErrorString(status)};
  }
  check_cuda(status, what.c_str());
  return device_memory{memory};
}

inline pinned_memory make_pinned_memory(std::size_t bytes) {
  void* memory = nullptr;
  check_cuda(cudaMallocHost(&memory, bytes), "allocate pinned host memory");
  return pinned_memory{memory};
}

/// Makes `waiter` wait for all that `stream` holds now.
inline void order_streams(cudaStream_t stream, cudaEvent_t event, cudaStream_t waiter) {
  check_cuda(cudaEventRecord(event, stream), "record an event");
  check_cuda(cudaStreamWaitEvent(waiter, event, 0), "make a stream wait");
}

}  // namespace troupe::gpu
