#include "gpu/checker/comparison.hpp"

#include <string>

#include "gpu/cuda/resources.hpp"

namespace troupe::checker {
namespace {

using gpu::check_cuda;

void run_on_device_memory(gpu::cuda_device& device, const sort_request& host) {
  std::vector<gpu::device_memory> arrays;
  const auto mirror = [&](const void* array, std::size_t items, number_type type) -> void* {
    if (array == nullptr || items == 0)
      return nullptr;
    const std::size_t bytes = items * size_of(type);
    void* copy = arrays.emplace_back(gpu::make_device_memory(bytes)).get();
    check_cuda(cudaMemcpy(copy, array, bytes, cudaMemcpyHostToDevice), "copy to the device");
    return copy;
  };
  const std::size_t inputs = host.rows * host.length;
  const std::size_t outputs = host.rows * host.keep;
  void* keys = mirror(host.keys, inputs, host.key_type);
  void* values = mirror(host.values, inputs, host.value_type);
  sort_request request = host;
  request.keys = keys;
  request.values = values;
  request.sorted_keys =
      host.sorted_keys == host.keys ? keys : mirror(host.sorted_keys, outputs, host.key_type);
  request.sorted_values = host.sorted_values == host.values
                              ? values
                              : mirror(host.sorted_values, outputs, host.value_type);
  request.indices = static_cast<std::int64_t*>(mirror(host.indices, outputs, number_type::int64));
  device.sort(request, gpu::memory_space::device);
  const auto fetch = [&](void* target, const void* source, number_type type) {
    if (source != nullptr)
      check_cuda(cudaMemcpy(target, source, outputs * size_of(type), cudaMemcpyDeviceToHost),
                 "copy from the device");
  };
  fetch(host.sorted_keys, request.sorted_keys, host.key_type);
  fetch(host.sorted_values, request.sorted_values, host.value_type);
  fetch(host.indices, request.indices, number_type::int64);
}

}  // namespace

const std::vector<case_size>& edge_sizes() {
  static const std::vector<case_size> sizes{
      {0, 5, 2},       {3, 0, 0},       {2, 9, 0},       {2100, 1, 1},    {5, 2, 1},
      {700, 3, 2},     {3, 8, 8},       {130, 9, 4},     {9, 31, 7},      {3, 64, 1},
      {9, 65, 32},     {3, 255, 33},    {9, 256, 8},     {5, 257, 64},    {2, 512, 256},
      {3, 513, 256},   {2, 1000, 65},   {3, 1024, 128},  {1, 1025, 129},  {2, 2048, 257},
      {1, 2049, 257},  {3, 2100, 1500}, {1, 4096, 1},    {2, 5000, 100},  {3, 4200, 300},
      {2, 8400, 2049}, {1, 9000, 2048}, {1, 21000, 300}, {1, 21001, 256}, {3, 7000, 1700}};
  return sizes;
}

reference::sort_case sized_case(reference::operation what, number_type type, case_size size,
                                std::uint64_t seed) {
  using enum reference::operation;
  reference::sort_case test = reference::make_case(what, type, size.rows, size.length, seed);
  if (what == top_keys || what == top_indices || what == top_values)
    test.shape.keep = size.keep;
  test.name += ", keep " + std::to_string(test.shape.keep);
  return test;
}

bool agrees(gpu::cuda_device& device, const reference::sort_case& test, gpu::memory_space space) {
  return test.expected() == test.run_with([&](const sort_request& request) {
    if (space == gpu::memory_space::host)
      device.sort(request, space);
    else
      run_on_device_memory(device, request);
  });
}

std::vector<std::string> compare_sample(gpu::cuda_device& device,
                                        const std::vector<case_size>& sizes,
                                        std::size_t cases_per_size, bool host_only) {
  using reference::all_operations;
  using reference::all_types;
  std::vector<std::string> differing;
  std::uint64_t seed = 0;
  for (const case_size size : sizes) {
    for (std::size_t i = 0; i < cases_per_size; ++i, ++seed) {
      // The two counts are coprime, so any 56 seeds in a row give every combination.
      const auto test = sized_case(all_operations[seed % all_operations.size()],
                                   all_types[seed % all_types.size()], size, seed);
      const bool on_host = host_only || seed % 3 != 0;
      if (!agrees(device, test, on_host ? gpu::memory_space::host : gpu::memory_space::device))
        differing.push_back(test.name + (on_host ? ", host memory" : ", device memory"));
    }
  }
  return differing;
}

}  // namespace troupe::checker
