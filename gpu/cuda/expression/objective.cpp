#include "gpu/cuda/expression/objective.hpp"

#include <algorithm>

#include "gpu/cuda/expression/runtime_compiler.hpp"
#include "gpu/cuda/search/evolution.hpp"

namespace troupe::gpu {
namespace {

/// Since CUDA 12.8 the runtime loads a cubin itself, and `cudaLaunchKernel` takes the handle of a
/// kernel in it as a `void*`. So nothing has to link libcuda.
constexpr int first_loading_runtime = 12080;

class batch_objective final : public cuda_objective {
 public:
  batch_objective(const device_share& device, const objective_source& source,
                  std::size_t dimensions)
      : objective_{device, source}, dimensions_{dimensions} {}

  ~batch_objective() override { objective_.settle(); }

  void evaluate(const double* points, std::size_t stride, std::span<double> values,
                std::span<double> violations) override {
    objective_.select();
    // Per point: its row, its coordinates once more, and its two results.
    const std::size_t numbers = stride + dimensions_ + 2;
    const std::size_t budget = std::min(objective_.device().memory_limit, std::size_t{256} << 20);
    const std::size_t most =
        std::max<std::size_t>(1, budget / (32 * numbers * sizeof(double))) * 32;
    for (std::size_t first = 0; first < values.size(); first += most) {
      const auto count = static_cast<unsigned>(std::min(most, values.size() - first));
      const std::size_t padded = point_stride(count);
      double* const spread = reserve(padded * numbers);
      double* const results = spread + padded * dimensions_;
      double* const rows = results + 2 * padded;
      objective_.upload(rows, points + first * stride, (count - 1) * stride + dimensions_);
      stream_work work = objective_.work();
      if (dimensions_ > 0)
        spread_points(work, rows, stride, dimensions_, count, spread);
      objective_.evaluate(spread, count, results, results + padded);
      objective_.download(&values[first], results, count);
      if (objective_.constrained())
        objective_.download(&violations[first], results + padded, count);
    }
  }

 private:
  double* reserve(std::size_t numbers) {
    const std::size_t bytes = numbers * sizeof(double);
    if (const std::size_t limit = objective_.device().memory_limit; bytes > limit) {
      throw error{"evaluating this expression needs " + std::to_string(bytes) +
                  " bytes of GPU memory, but the limit is " + std::to_string(limit)};
    }
    if (bytes > bytes_) {
      bytes_ = 0;
      memory_.reset();
      memory_ = make_device_memory(bytes);
      bytes_ = bytes;
    }
    return static_cast<double*>(memory_.get());
  }

  loaded_objective objective_;
  std::size_t dimensions_;
  device_memory memory_;
  std::size_t bytes_ = 0;
};

}  // namespace

void require_objective_compiler() {
  if (CUDART_VERSION < first_loading_runtime)
    throw error{"an expression on the GPU needs a build of Troupe with CUDA 12.8 or later"};
  runtime_compiler::standard();
}

loaded_objective::loaded_objective(const device_share& device, const objective_source& source)
    : device_{device}, constrained_{source.constrained}, takes_warps_{source.takes_warps} {
  require_objective_compiler();
  cubin_ = runtime_compiler::standard().compile(source.text, device.compute_capability).cubin;
#if CUDART_VERSION >= 12080
  cudaLibrary_t library = nullptr;
  check_cuda(cudaLibraryLoadData(&library, cubin_.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
             "load the compiled expression");
  library_ = {library, releaser<cudaLibraryUnload>{}};
  cudaKernel_t kernel = nullptr;
  check_cuda(cudaLibraryGetKernel(&kernel, library, "troupe_evaluate"),
             "find the expression's kernel");
  kernel_ = kernel;
#endif
}

void loaded_objective::select() const {
  check_cuda(cudaSetDevice(device_.index), "select a device");
}

void loaded_objective::settle() const noexcept {
  if (cudaSetDevice(device_.index) != cudaSuccess ||
      cudaStreamSynchronize(copier_.stream()) != cudaSuccess)
    static_cast<void>(cudaGetLastError());
}

stream_work loaded_objective::work(void* scratch) const {
  return {device_.multiprocessors, copier_.stream(), static_cast<std::byte*>(scratch), nullptr};
}

void loaded_objective::evaluate(const double* points, unsigned count, double* values,
                                double* violations) const {
  unsigned stride = point_stride(count);
  void* arguments[] = {static_cast<void*>(&points), &stride, &count, static_cast<void*>(&values),
                       static_cast<void*>(&violations)};
  // Warps pay only while a thread for each point would leave most of the device idle.
  const std::size_t lanes =
      takes_warps_ && count <= std::size_t{device_.multiprocessors} * 128 ? 32 : 1;
  check_cuda(cudaLaunchKernel(kernel_,
                              dim3{static_cast<unsigned>(divide_up(count * lanes, block_threads))},
                              dim3{block_threads}, arguments, 0, copier_.stream()),
             "launch the expression's kernel");
}

std::unique_ptr<cuda_objective> make_batch_objective(const device_share& device,
                                                     const objective_source& source,
                                                     std::size_t dimensions) {
  return std::make_unique<batch_objective>(device, source, dimensions);
}

}  // namespace troupe::gpu
