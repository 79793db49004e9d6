#pragma once

// What the cells of a column that a table is ordered by mean.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "actors/sort/datasets/csv/sort_key.hpp"
#include "base/formats/csv/dialect.hpp"

namespace troupe::sort {

enum class cell_type { number, text, date };

/// One value of `--by`.
struct wanted_column {
  std::string name;
  std::optional<cell_type> type{};
  std::optional<std::string> date_format{};
  std::optional<bool> descending{};
};

/// Takes the suffixes off `text`, but none that is part of one of the header's `names`.
wanted_column parse_wanted(const std::string& text, const std::vector<std::string>& names);

struct key_column {
  std::size_t index = 0;
  std::string name;  ///< As `--by` takes it.
  cell_type type = cell_type::text;
  bool descending = false;
  number_style style{};

  /// What all cells have around their numbers, such as a unit.
  std::string prefix{};
  std::string suffix{};

  std::string date_format{};
  bool only_dates = false;  ///< Otherwise a cell that is no date comes after the dates.

  /// The number's part of a cell, or an empty text if the cell lacks the prefix or the suffix.
  [[nodiscard]] std::string_view number_in(std::string_view cell) const;

  /// Such as `--by price:text`, quoted for a shell if need be.
  [[nodiscard]] std::string flag(std::string_view ending) const;
};

/// Whether either decimal mark makes the text a number.
bool is_number(std::string_view text);

/// How many of some cells are numbers and how many are text. Missing values are neither, so many of
/// them cannot make numbers sort as text.
struct vote {
  std::size_t numbers = 0;
  std::size_t texts = 0;

  explicit vote(std::span<const std::string_view> cells);

  [[nodiscard]] bool proves_numbers() const { return numbers > 0 && numbers >= texts; }
};

/// What there is to say about a column's type.
struct type_doubt {
  std::string text;
  bool fatal = false;
};

/// Sets the type of `column` and how its cells are read, from what the user asked for and from the
/// `cells` at the start of the table.
std::optional<type_doubt> choose_type(key_column& column, const wanted_column& wanted,
                                      std::vector<std::string_view> cells,
                                      const formats::csv_dialect& dialect);

}  // namespace troupe::sort
