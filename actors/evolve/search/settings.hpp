#pragma once

#include <array>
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
search_algorithm choose_algorithm(const search_space& space, const optimizer_options& options);

/// The same for a stream, which jSO does not allow: it pairs each trial with a parent in place.
search_algorithm choose_streaming_algorithm(const search_space& space,
                                            const optimizer_options& options);

/// What memory allows a batch of an algorithm that chooses its size.
std::size_t usual_most_rows(const genome& genes, std::size_t islands);

/// The choice of `choose_algorithm`, and the one that the first release made, which its saved
/// searches keep.
std::array<search_algorithm, 2> possible_algorithms(const search_space& space,
                                                    const optimizer_options& options);

}  // namespace troupe::search
