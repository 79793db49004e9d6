#pragma once

#include <string>
#include <vector>

#include "actors/farm/commands/command_file.hpp"

namespace troupe::farm {

/// A table whose rows fill a template.
struct row_table {
  std::string file;
  std::vector<std::string> names;  ///< With `_` for what a template's name cannot have.
  std::vector<std::vector<std::string>> columns;
  std::vector<std::uint64_t> lines;  ///< Where each row starts.
  bool ends_with_totals = false;
};

/// `hint` is a name that the header is likely to have. Throws `input_error`.
row_table read_rows(const std::string& path, const std::string& hint, const text_reading& how);

}  // namespace troupe::farm
