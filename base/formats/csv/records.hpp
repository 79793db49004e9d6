#pragma once

// Splits separated text into records and cells, whatever they mean.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::formats {

/// How cells are told apart.
struct csv_syntax {
  char delimiter = ',';
  bool quotes = true;  ///< Otherwise a quote is a character like any other.
};

struct csv_cell {
  std::string_view text;  ///< Without padding and outer quotes. It points into the record.
  bool quoted = false;    ///< A quote in `text` is then written twice.

  /// The text with its quotes single again.
  [[nodiscard]] std::string value() const;
};

/// One row. Reusing it saves an allocation for each.
struct csv_record {
  std::vector<csv_cell> cells;
  std::string_view text;        ///< With its newline.
  bool complete = false;        ///< A newline ended it, and not the end of the text.
  bool has_quotes = false;      ///< Only then can it span lines.
  const char* fault = nullptr;  ///< An opening quote that has no proper closing one.

  /// Takes the next record off the front of `rest`.
  void take(std::string_view& rest, csv_syntax syntax);

  /// How many cells are not empty.
  [[nodiscard]] std::size_t filled() const;
};

/// The size of the whole records at the start of `text`, stopping once it reaches `enough`.
std::size_t whole_records(std::string_view text, csv_syntax syntax, std::size_t enough);

struct quote_scan {
  std::size_t first_record = 0;  ///< Where the first record starts, or `npos` if none does.
  bool ends_inside = false;      ///< Of a quoted cell.

  void serialize(auto& archive) { archive(first_record, ends_inside); }
};

/// Follows the quotes in whole lines as `take` does. A line starts either a record or `inside` a
/// quoted cell, so ranges that are scanned both ways can be chained afterwards.
quote_scan scan_quotes(std::string_view lines, csv_syntax syntax, bool inside);

inline constexpr std::string_view unclosed_quote =
    "this quote is not closed at the end of a cell; write a quote in a cell as \"\", with quotes "
    "around the cell, or say --quote none if the file quotes no cells";

/// `text` without the padding at its ends.
std::string_view trimmed(std::string_view text);

/// The size of the blank or invisible character at the start of `text`, or 0.
std::size_t padding_size(std::string_view text);

}  // namespace troupe::formats
