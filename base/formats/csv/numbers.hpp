#pragma once

#include <string>
#include <string_view>

namespace troupe::formats {

/// Spells a spreadsheet's number as C does, given the decimal mark, `.` or `,`. It may have groups
/// of thousands, a currency sign, a percent sign, and a minus at either end or brackets.
/// Returns false, with anything in `plain`, if the cell is no such number.
bool respell_number(std::string_view cell, char decimal, std::string& plain);

/// Whether either decimal mark makes the cell a number.
bool spells_number(std::string_view cell);

inline char other_mark(char decimal) {
  return decimal == '.' ? ',' : '.';
}

/// The decimal mark that a cell proves, or 0. `1,5` proves the comma, and `1,500` nothing.
char proven_mark(std::string_view cell);

}  // namespace troupe::formats
