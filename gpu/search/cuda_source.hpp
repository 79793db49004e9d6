#pragma once

#include "gpu/cuda_backend.hpp"
#include "gpu/search/device_search.hpp"

namespace troupe::gpu {

/// The problem as a kernel with one thread for each point. It has the programs' operations in their
/// order, and their loops as loops, so its size does not grow with the dimension.
objective_source cuda_source(const search_problem& problem);

}  // namespace troupe::gpu
