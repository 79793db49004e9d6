#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "actors/sort/algorithm/sorted_run.hpp"

namespace troupe::sort {

/// The first line of what `winners_as_text` gives.
std::string winners_header(bool with_rows);

/// A line of CSV for each winner, in the shortest digits that read back as the same number. With
/// `first_row`, each line starts with its row, which changes after every `k` winners.
std::string winners_as_text(const sorted_run& winners, std::optional<std::uint64_t> first_row,
                            std::uint64_t k);

}  // namespace troupe::sort
