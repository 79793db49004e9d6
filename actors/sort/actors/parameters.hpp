#pragma once

// The parameters of the kinds `sort` and `topk`.

#include <cstdint>
#include <memory>
#include <vector>

#include "actors/sort/algorithm/dataset.hpp"

namespace troupe::sort {

std::vector<parameter> sort_parameters();
std::vector<parameter> topk_parameters();

/// Refuses what contradicts itself, or has no effect on this input.
void check_parameters(const settings& given);

/// Whether the output's name ends as those of text files do.
bool names_text_output(const settings& given);

/// Refuses a `k` that is negative or above `items`. Does nothing for a sort.
void check_k(const assignment& work, std::uint64_t items);

/// The dataset for the format of the input file.
std::unique_ptr<dataset> open_input(const assignment& work);

}  // namespace troupe::sort
