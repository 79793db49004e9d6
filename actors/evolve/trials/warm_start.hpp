#pragma once

#include <string>
#include <vector>

#include "actors/evolve/engines/problem.hpp"

namespace troupe::engines {

/// Reads a table of points and their values, and makes them the search's first trials, on top of
/// its budget. Returns warnings about what it left out. Throws `input_error`.
std::vector<std::string> add_warm_start(const std::string& path, problem& spec);

}  // namespace troupe::engines
