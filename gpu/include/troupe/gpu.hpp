#pragma once

// The loops of <troupe/parallel.hpp> on the current CUDA device, for CUDA source files.
//
// A functor is copied to the device, so it must capture by value and point only at memory that the
// device can reach. Each call blocks until the device has finished, and throws `error` if CUDA
// fails or there is no device. Nothing falls back to the CPU.

#ifndef __CUDACC__
#error "<troupe/gpu.hpp> must be compiled as CUDA source"
#endif

#include <algorithm>
#include <memory>
#include <string>
#include <type_traits>

#include <cuda_runtime.h>

#include <troupe/detail/loop_kernels.hpp>
#include <troupe/error.hpp>
#include <troupe/parallel.hpp>

namespace troupe::gpu {
namespace detail {

inline void check(cudaError_t status, const char* what) {
  if (status != cudaSuccess)
    throw error{std::string{what} + ": " + cudaGetErrorString(status)};
}

inline cudaError_t device_status() {
  int count = 0;  // Stays unwritten when there is no driver.
  const cudaError_t status = cudaGetDeviceCount(&count);
  return status == cudaSuccess && count == 0 ? cudaErrorNoDevice : status;
}

inline void need_device() {
  check(device_status(), "the gpu method needs a CUDA device, and none can be used");
}

struct launcher {
  template <class Body>
  void operator()(std::size_t size, Body body,
                  void (*kernel)(std::size_t, Body) = for_each_index<Body>) const {
    const launch_shape shape = shape_for(size);
    void* arguments[] = {&size, &body};
    // Unlike the <<<>>> syntax, this returns its own status and not that of some earlier call.
    check(cudaLaunchKernel(kernel, shape.blocks, shape.threads, arguments),
          "cannot launch a CUDA kernel");
  }
};

inline void finish() {
  check(cudaStreamSynchronize(nullptr), "a CUDA kernel failed");
}

inline void check_options(const run_options& options) {
  if (options.min_size == 0)
    troupe::detail::refuse(options);
}

}  // namespace detail

/// Whether there is a driver and a device.
inline bool available() {
  return detail::device_status() == cudaSuccess;
}

/// Makes this rank's GPU the current device of the calling thread. The ranks of a node take the
/// GPUs in turn. `host` is a `runtime`.
template <class Runtime>
void select_device(const Runtime& host) {
  detail::need_device();
  int count = 0;
  detail::check(cudaGetDeviceCount(&count), "cannot count the CUDA devices");
  const auto& nodes = host.node_of_rank();
  const auto place = std::count(nodes.begin(), nodes.begin() + host.rank(), nodes[host.rank()]);
  detail::check(cudaSetDevice(static_cast<int>(place % count)), "cannot select a CUDA device");
}

/// Calls the `__device__` functor `body(i)` for each `i` below `size`.
template <class Body>
void parallel_for(std::size_t size, const Body& body) {
  detail::need_device();
  if (size == 0)
    return;
  detail::launcher{}(size, body);
  detail::finish();
}

/// Calls the `__device__` functor `body(row, column)` for each cell.
template <class Body>
void parallel_for_2d(std::size_t rows, std::size_t columns, const Body& body) {
  gpu::parallel_for(troupe::detail::cell_count(rows, columns),
                    detail::visit_cell<Body>{columns, body});
}

/// Combines `map(i)` with the brackets that the CPU's methods use for the same `min_size`.
template <class T, class Map, class Combine>
T parallel_reduce(std::size_t size, T identity, const Map& map, const Combine& combine,
                  std::size_t min_size = run_options{}.min_size) {
  static_assert(std::is_trivially_copyable_v<T>, "the result is copied from the device as bytes");
  const run_options options{.min_size = min_size};
  detail::check_options(options);
  detail::need_device();
  if (size == 0)
    return identity;
  const std::size_t leaf = troupe::detail::leaf_size(options);
  const std::size_t bytes = troupe::detail::cell_count(detail::leaf_count(size, leaf), sizeof(T));
  T* totals = nullptr;
  detail::check(cudaMalloc(&totals, bytes), "cannot allocate device memory");
  // This frees the memory only when an earlier failure is already on its way to the caller.
  std::unique_ptr<void, cudaError_t (*)(void*)> guard{totals, cudaFree};
  detail::reduce_into(detail::launcher{}, totals, size, leaf, identity, map, combine);
  detail::finish();
  T result = identity;
  detail::check(cudaMemcpy(&result, totals, sizeof(T), cudaMemcpyDeviceToHost),
                "cannot copy from the device");
  detail::check(cudaFree(guard.release()), "cannot free device memory");
  return result;
}

// With a pool and options, the method is chosen at run time, so the functors must be
// `__host__ __device__`. Small work still goes to the device, where its data may be.

template <class Body>
void parallel_for(pool& threads, std::size_t size, const Body& body, const run_options& options) {
  detail::check_options(options);
  if (options.method == run_method::gpu)
    gpu::parallel_for(size, body);
  else
    troupe::parallel_for(threads, size, body, options);
}

template <class Body>
void parallel_for_2d(pool& threads, std::size_t rows, std::size_t columns, const Body& body,
                     const run_options& options) {
  detail::check_options(options);
  if (options.method == run_method::gpu)
    gpu::parallel_for_2d(rows, columns, body);
  else
    troupe::parallel_for_2d(threads, rows, columns, body, options);
}

template <class T, class Map, class Combine>
T parallel_reduce(pool& threads, std::size_t size, T identity, const Map& map,
                  const Combine& combine, const run_options& options) {
  if (options.method == run_method::gpu)
    return gpu::parallel_reduce(size, identity, map, combine, options.min_size);
  return troupe::parallel_reduce(threads, size, identity, map, combine, options);
}

}  // namespace troupe::gpu
