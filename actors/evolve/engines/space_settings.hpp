#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <troupe/candidate.hpp>
#include <troupe/search_space.hpp>
#include <troupe/settings.hpp>

// A search space and its points, to and from the values of a job file.

namespace troupe::engines {

struct declared_space {
  search_space space;
  std::vector<variable> variables;  ///< The same, as evaluators see it.

  /// For each parameter, the numbers that its choices spell. Empty unless they all do.
  std::vector<std::vector<double>> numbers;
};

/// From `dim` and `bounds`, and then `space` in the order it was written. Throws `input_error`.
declared_space read_space(const settings& given);

/// That of the choice which is this word, or else spells the same number.
std::optional<double> position_of_choice(const search_parameter& declared, std::string_view word);

/// One table of `start`. Throws `input_error`.
std::vector<double> read_start(const declared_space& declared, const value& start);

value space_setting(const search_space& space);
value start_setting(const search_space& space, std::span<const double> point);

/// A coordinate for a report: a number, or a choice's word if the choices are not all numbers.
value reported(const declared_space& declared, std::size_t index, double coordinate);

/// A word as it is, or a number as the shortest digits that read back the same.
std::string text_of(const value& scalar);

}  // namespace troupe::engines
