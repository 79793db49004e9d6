#pragma once

#include <cstddef>

#include <troupe/optimizer.hpp>

#include "actors/evolve/search/strategies/strategy.hpp"

namespace troupe::search {

inline constexpr std::size_t most_islands = 1024;

/// Throws `input_error` for options that cannot work on the space, or would have no effect.
void check_options(const search_space& space, const optimizer_options& options);

std::vector<std::string> algorithm_names();

/// For any algorithm but `automatic`.
std::unique_ptr<strategy> make_strategy(search_algorithm algorithm, const strategy_setup& setup);

/// Resolves `automatic`.
search_algorithm choose_algorithm(const genome& genes, const optimizer_options& options);

}  // namespace troupe::search
