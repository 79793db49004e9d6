#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <troupe/device.hpp>
#include <troupe/error.hpp>
#include <troupe/sort_request.hpp>

#include "gpu/search/search_types.hpp"

// The interface of the CUDA library. It is opened at run time, so the rest of Troupe neither links
// CUDA nor pays for starting it.

struct CUstream_st;

namespace troupe::gpu {

/// A sort throws this before it has written anything.
class out_of_device_memory : public error {
 public:
  using error::error;
};

/// Does what `memcpy` does, perhaps on several threads.
using host_copier = std::function<void(void* target, const void* source, std::size_t bytes)>;

/// Where a request's arrays are.
enum class memory_space { host, device };

/// CUDA source that defines
///
///     extern "C" __global__ void troupe_evaluate(const double* points, unsigned stride,
///                                                unsigned count, double* values,
///                                                double* violations)
///
/// Point `t`, if below `count`, has coordinate `j` at `points[j * stride + t]`, and a thread.
struct objective_source {
  std::string text;
  bool constrained = false;  ///< Whether the kernel writes `violations`.
  bool takes_warps = false;  ///< Whether a point gets a warp, if the grid has one for each.
};

/// A compiled objective. Like a search, it may outlive the device that made it.
class cuda_objective {
 public:
  virtual ~cuda_objective() = default;

  /// Point `i` starts at `points[i * stride]`. Without constraints, `violations` is not written.
  virtual void evaluate(const double* points, std::size_t stride, std::span<double> values,
                        std::span<double> violations) = 0;
};

/// See `device_search`, which checks the settings and guards the saved bytes.
class cuda_search {
 public:
  virtual ~cuda_search() = default;

  virtual std::vector<generation_record> advance(std::size_t generations,
                                                 std::vector<evaluated_points>* evaluated) = 0;
  [[nodiscard]] virtual const search_progress& progress() const = 0;
  [[nodiscard]] virtual std::string save() = 0;
  virtual void load(std::string_view bytes) = 0;
};

/// One GPU with its streams, staging buffers and scratch memory, which calls reuse. One thread at a
/// time may use it. Calls block until the results are written, and throw `error` if CUDA fails.
class cuda_device {
 public:
  virtual ~cuda_device() = default;

  /// The request has been checked. Host data may be larger than the GPU's memory. A sort of device
  /// memory follows the work of the default stream.
  virtual void sort(const sort_request& request, memory_space space) = 0;

  /// Makes a sort of device memory part of that stream, and does not wait for it.
  virtual void queue_sort(const sort_request& request, CUstream_st* stream) = 0;

  /// How sorts move pageable memory into and out of their pinned buffers.
  virtual void copy_with(host_copier copy) = 0;

  [[nodiscard]] virtual std::unique_ptr<cuda_objective> compile(const objective_source& source,
                                                                std::size_t dimensions) = 0;

  /// The settings have been checked, and their population is between the number of starts and the
  /// budget.
  [[nodiscard]] virtual std::unique_ptr<cuda_search> start_search(
      const objective_source& source, const search_settings& settings) = 0;
};

class cuda_backend {
 public:
  virtual ~cuda_backend() = default;

  /// The GPUs that are recent enough. Throws `error` with the reason if there is none.
  [[nodiscard]] virtual std::vector<gpu_description> devices() const = 0;

  /// Throws `error` with the reason if expressions cannot be compiled on this machine.
  virtual void require_compiler() const = 0;

  /// `index` is a place in `devices`. The device will allocate at most `memory_limit` bytes, or
  /// with 0, most of what is free.
  [[nodiscard]] virtual std::unique_ptr<cuda_device> open(int index,
                                                          std::size_t memory_limit) const = 0;
};

}  // namespace troupe::gpu

/// The one symbol that libtroupe_cuda.so exports.
extern "C" const troupe::gpu::cuda_backend* troupe_cuda_backend();
