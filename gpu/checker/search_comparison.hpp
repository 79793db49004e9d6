#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "gpu/cuda_backend.hpp"
#include "gpu/search/device_search.hpp"

// Holds a search on a device against the plain one. The tests run this on the emulator.

namespace troupe::checker {

/// Rastrigin's function, as the parser would give it. The parser needs libraries that gpu/check
/// must do without. With `constrained`, `sqrt(x[0] + 4) - 2` must not be positive, and may be NaN.
gpu::search_problem rastrigin_problem(std::size_t dimensions, bool constrained);

struct search_case {
  std::size_t dimensions;
  std::size_t population;
  std::uint64_t evaluations;
  /// A maximum under the constraint, with a starting point and axes of every kind.
  bool mixed = false;
};

/// Compares every point, value and best, and a batch evaluation of every generation. Halfway, the
/// search goes on from its saved bytes. Returns the first difference, or nothing.
std::string search_difference(gpu::cuda_device& device, const search_case& test);

/// Prints the rates of the device and of the plain search. Returns whether the target was met.
bool time_search(gpu::cuda_device& device, std::size_t dimensions, std::size_t population);

}  // namespace troupe::checker
