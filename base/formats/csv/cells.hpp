#pragma once

// What the text of a table's cell can stand for, numbers aside.

#include <cstddef>
#include <string>
#include <string_view>

#include "base/formats/csv/records.hpp"

namespace troupe::formats {

/// Whether the text is empty, or one of the words that programs write for a missing value.
bool is_missing(std::string_view text);

/// Whether the first cell with anything in it is a label that spreadsheets give to their sums.
bool is_totals(const csv_record& row);

/// The size of the UTF-8 character at the start of `text`, whose first byte is not ASCII, or 0.
std::size_t character_size(std::string_view text);

bool is_utf8(std::string_view text);

inline constexpr std::string_view not_utf8 =
    "is not UTF-8 text; name its encoding, as in --encoding windows-1252";

/// Whether a spreadsheet would run the text as a formula. It does not run `-1.5` or `-O2`.
inline bool looks_like_formula(std::string_view text) {
  if (text.starts_with('+') || text.starts_with('-'))
    return text.find_first_of("(|!") != std::string_view::npos;
  return text.starts_with('=') || text.starts_with('@');
}

/// The text as one cell of a comma-separated row: in quotes if it needs them, and after an
/// apostrophe if it looks like a formula.
inline std::string as_csv_cell(std::string_view text) {
  std::string cell = looks_like_formula(text) ? "'" : "";
  if (text.find_first_of(",\"\r\n") == std::string_view::npos)
    return cell.append(text);
  for (const char each : text)
    cell.append(each == '"' ? 2 : 1, each);
  return '"' + cell + '"';
}

}  // namespace troupe::formats
