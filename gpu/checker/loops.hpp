#pragma once

#include <string>
#include <vector>

namespace troupe::checker {

/// Holds the loops of <troupe/gpu.hpp> and `device_map` against plain ones. Returns the names of
/// those that differ.
std::vector<std::string> compare_loops();

}  // namespace troupe::checker
