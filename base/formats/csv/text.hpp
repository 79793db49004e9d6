#pragma once

#include <string>
#include <string_view>

namespace troupe::formats {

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
