#include <algorithm>
#include <new>
#include <optional>
#include <string>
#include <vector>

#include "gpu/cuda/expression/objective.hpp"
#include "gpu/cuda/sort/device_sorter.hpp"
#include "gpu/cuda_backend.hpp"

namespace troupe::gpu {
namespace {

constexpr int toolkit = CUDART_VERSION / 1000;
constexpr int oldest_capability = toolkit < 13 ? 70 : 75;

gpu_description describe(const cudaDeviceProp& properties) {
  std::string uuid = "GPU";
  for (int at = 0; const char byte : properties.uuid.bytes) {
    if (at == 0 || (at >= 4 && at <= 10 && at % 2 == 0))
      uuid += '-';
    for (const int shift : {4, 0})
      uuid += "0123456789abcdef"[byte >> shift & 15];
    ++at;
  }
  return {properties.name, properties.major * 10 + properties.minor, properties.totalGlobalMem,
          uuid};
}

cudaDeviceProp properties_of(int index) {
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, index), "describe a device");
  return properties;
}

/// CUDA's numbers for the GPUs that the kernels run on. Throws `error` if there is none.
std::vector<int> usable_devices() {
  int count = 0;  // Stays unwritten when there is no driver.
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    static_cast<void>(cudaGetLastError());
    throw error{"NVIDIA's driver is missing or too old: CUDA " + std::to_string(toolkit) +
                " needs " +
                (toolkit == 12   ? "driver 525 or later"
                 : toolkit == 13 ? "driver 580 or later"
                                 : "its own generation of drivers")};
  }
  check_cuda(status == cudaSuccess && count == 0 ? cudaErrorNoDevice : status, "find a GPU");
  std::vector<int> usable;
  for (int index = 0; index < count; ++index) {
    if (describe(properties_of(index)).compute_capability >= oldest_capability)
      usable.push_back(index);
  }
  if (usable.empty()) {
    throw error{"the GPU " + describe(properties_of(0)).name + " is too old: with CUDA " +
                std::to_string(toolkit) + ", Troupe needs compute capability 7." +
                std::to_string(oldest_capability % 10)};
  }
  return usable;
}

/// Each call makes the device current on its thread, since an actor moves between threads. It
/// stays current: going back to a thread's default would start device 0 in every rank.
class open_device final : public cuda_device {
 public:
  open_device(int index, std::size_t memory_limit) : index_{index} {
    const cudaDeviceProp properties = properties_of(index);
    select();
    std::size_t available = 0;
    std::size_t total = 0;
    check_cuda(cudaMemGetInfo(&available, &total), "measure free memory");
    available -= available / 8;
    share_ = {index, describe(properties).compute_capability,
              static_cast<unsigned>(properties.multiProcessorCount),
              memory_limit == 0 ? available : std::min(memory_limit, available)};
    sorter_.emplace(share_.multiprocessors, share_.memory_limit);
  }

  ~open_device() override {
    if (cudaSetDevice(index_) != cudaSuccess)
      static_cast<void>(cudaGetLastError());
  }

  void sort(const sort_request& request, memory_space space) override {
    serve(request, space, [&] {
      if (space == memory_space::host)
        sorter_->sort_host_memory(request);
      else
        sorter_->sort_device_memory(request);
    });
  }

  void queue_sort(const sort_request& request, CUstream_st* stream) override {
    serve(request, memory_space::device, [&] { sorter_->queue_on(stream, request); });
  }

  void copy_with(host_copier copy) override { sorter_->copy_with(copy); }

  [[nodiscard]] std::unique_ptr<cuda_objective> compile(const objective_source& source,
                                                        std::size_t dimensions) override {
    select();
    return make_batch_objective(share_, source, dimensions);
  }

  [[nodiscard]] std::unique_ptr<cuda_search> start_search(
      const objective_source& source, const search_settings& settings) override {
    select();
    return make_search(share_, source, settings);
  }

 private:
  void select() const { check_cuda(cudaSetDevice(index_), "select a device"); }

  template <class Sort>
  void serve(const sort_request& request, memory_space space, const Sort& sort) {
    if (request.rows == 0 || request.keep == 0 ||
        (request.sorted_keys == nullptr && request.sorted_values == nullptr &&
         request.indices == nullptr))
      return;
    select();
    try {
      if (space == memory_space::device) {
        check_reachable(request.keys, "keys");
        check_reachable(request.values, "values");
        check_reachable(request.sorted_keys, "sorted_keys");
        check_reachable(request.sorted_values, "sorted_values");
        check_reachable(request.indices, "indices");
      }
      sort();
    } catch (const std::bad_alloc&) {
      sorter_->abandon();
      throw error{"there is not enough host memory for this sort on the GPU"};
    } catch (...) {
      sorter_->abandon();
      throw;
    }
  }

  /// A kernel that touched such an array would leave the whole process unable to use CUDA.
  void check_reachable(const void* array, const std::string& name) const {
    if (array == nullptr)
      return;
    cudaPointerAttributes attributes{};
    check_cuda(cudaPointerGetAttributes(&attributes, array), "inspect a pointer");
    if (attributes.type == cudaMemoryTypeUnregistered ||
        (attributes.type == cudaMemoryTypeDevice && attributes.device != index_))
      throw input_error{"`" + name + "` is not in the memory of GPU " + std::to_string(index_)};
  }

  int index_;
  device_share share_{};
  std::optional<device_sorter> sorter_;
};

class runtime_backend final : public cuda_backend {
 public:
  [[nodiscard]] std::vector<gpu_description> devices() const override {
    std::vector<gpu_description> gpus;
    for (const int index : usable_devices())
      gpus.push_back(describe(properties_of(index)));
    return gpus;
  }

  void require_compiler() const override { require_objective_compiler(); }

  [[nodiscard]] std::unique_ptr<cuda_device> open(int index,
                                                  std::size_t memory_limit) const override {
    return std::make_unique<open_device>(usable_devices().at(index), memory_limit);
  }
};

}  // namespace
}  // namespace troupe::gpu

extern "C" [[gnu::visibility("default")]] const troupe::gpu::cuda_backend* troupe_cuda_backend() {
  static const troupe::gpu::runtime_backend backend;
  return &backend;
}
