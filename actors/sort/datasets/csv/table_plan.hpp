#pragma once

// Settles how a table is read and ordered, from the start of its text alone. So every rank count
// comes to the same plan.

#include <string>
#include <string_view>
#include <vector>

#include "actors/sort/datasets/csv/key_column.hpp"
#include "base/formats/csv/dialect.hpp"

namespace troupe::sort {

struct table_options {
  std::string file;
  formats::csv_options csv;
  std::vector<std::string> by;
  bool descending = false;
  bool needs_column = false;  ///< Whether a table of several columns is refused without `by`.
};

struct table_plan {
  formats::csv_syntax syntax;
  std::size_t width = 0;  ///< The cells that a row should have.
  std::string heading;    ///< Everything before the first data row.
  std::string line_end;
  std::vector<key_column> keys;
  std::vector<std::string> warnings;

  /// Means over the sample, for the estimate of memory.
  double row_bytes = 1;
  double key_bytes = 0;
};

/// `sample` is the start of the file, or all of it if `whole`. Throws `input_error`.
table_plan plan_table(std::string_view sample, bool whole, const table_options& asked);

}  // namespace troupe::sort
