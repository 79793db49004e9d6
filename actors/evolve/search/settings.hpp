#pragma once

#include <cstddef>

#include <troupe/optimizer.hpp>

#include "actors/evolve/search/strategies/genome.hpp"

namespace troupe::search {

inline constexpr std::size_t most_islands = 1024;

/// Throws `input_error` for options that cannot work on the space, or would have no effect.
void check_options(const search_space& space, const optimizer_options& options);

/// Resolves `automatic`.
search_algorithm choose_algorithm(const genome& genes, const optimizer_options& options);

}  // namespace troupe::search
