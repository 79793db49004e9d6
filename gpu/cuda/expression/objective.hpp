#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "gpu/cuda/resources.hpp"
#include "gpu/cuda/staging.hpp"
#include "gpu/cuda_backend.hpp"

namespace troupe::gpu {

/// The GPU that was opened, and this user's part of it.
struct device_share {
  int index;
  int compute_capability;
  unsigned multiprocessors;
  std::size_t memory_limit;
};

/// An objective's kernel, with the one stream that it and all work around it go on.
class loaded_objective {
 public:
  /// The device must be current.
  loaded_objective(const device_share& device, const objective_source& source);

  [[nodiscard]] const device_share& device() const { return device_; }
  [[nodiscard]] bool constrained() const { return constrained_; }

  /// Makes the device current on this thread.
  void select() const;

  /// Like `select`, for destructors, and waits for whatever a failed call left on the stream.
  void settle() const noexcept;

  [[nodiscard]] stream_work work(void* scratch = nullptr) const;

  /// Queues the kernel. The coordinates of a point are `point_stride(count)` apart.
  void evaluate(const double* points, unsigned count, double* values, double* violations) const;

  template <class T>
  void upload(T* target, const T* source, std::size_t count) {
    copier_.upload(target, source, count * sizeof(T));
  }

  /// Waits for the stream.
  template <class T>
  void download(T* target, const T* source, std::size_t count) {
    copier_.download(target, source, count * sizeof(T));
  }

 private:
  device_share device_;
  bool constrained_;
  bool takes_warps_;
  std::string cubin_;  ///< The driver may load it as late as the first launch.
  std::shared_ptr<void> library_;
  const void* kernel_ = nullptr;
  staged_copier copier_{std::size_t{1} << 20};
};

std::unique_ptr<cuda_objective> make_batch_objective(const device_share& device,
                                                     const objective_source& source,
                                                     std::size_t dimensions);

std::unique_ptr<cuda_search> make_search(const device_share& device, const objective_source& source,
                                         const search_settings& settings);

/// Throws `error` unless an objective can be compiled and loaded.
void require_objective_compiler();

}  // namespace troupe::gpu
