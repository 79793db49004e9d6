#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "gpu/checker/sort_reference.hpp"
#include "gpu/cuda_backend.hpp"

// Holds a device against the plain reference. The tests run this on the emulator.

namespace troupe::checker {

struct case_size {
  std::size_t rows;
  std::size_t length;
  std::size_t keep;  ///< For top-k. The other operations keep all.
};

/// Sizes on both sides of each limit between the algorithms.
const std::vector<case_size>& edge_sizes();

reference::sort_case sized_case(reference::operation what, number_type type, case_size size,
                                std::uint64_t seed);

/// Runs the case with its arrays in `space`, and compares every byte.
bool agrees(gpu::cuda_device& device, const reference::sort_case& test, gpu::memory_space space);

/// Runs `cases_per_size` operations and types at each size, some on host and some on device
/// memory. With 56 it runs them all. Returns the names of those that differ.
std::vector<std::string> compare_sample(gpu::cuda_device& device,
                                        const std::vector<case_size>& sizes,
                                        std::size_t cases_per_size, bool host_only = false);

}  // namespace troupe::checker
