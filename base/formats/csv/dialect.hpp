#pragma once

// Works out how a table was saved, from the start of its text.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/formats/csv/records.hpp"

namespace troupe::formats {

/// What the user has settled. The rest is detected.
struct csv_options {
  char delimiter = 0;
  char decimal = 0;
  std::optional<std::uint64_t> header;  ///< Its line, or 0 if there is none.
  std::string column;                   ///< A name or number that the header is likely to have.
  bool unique_names = true;             ///< Whether to refuse two columns of one name.
  bool quotes = true;
};

struct csv_dialect {
  char delimiter = ',';
  char decimal = 0;  ///< 0 if nothing in the sample tells.
  bool decimal_given = false;
  std::uint64_t header_line = 0;   ///< 0 if there is none. The names are then 1, 2 and so on.
  std::uint64_t data_start = 0;    ///< The size of the titles and the header.
  std::vector<std::string> names;  ///< Up to the last column that has one. None in an empty file.
  bool quotes = true;

  [[nodiscard]] csv_syntax syntax() const { return {delimiter, quotes}; }

  /// The index of the column with that name, in any case if need be, or that number, from 1.
  [[nodiscard]] std::optional<std::size_t> find_column(std::string_view wanted) const;

  /// Whether a row repeats the header, as in files that were joined with cat.
  [[nodiscard]] bool is_header(const csv_record& row) const;

  /// The names, for a message.
  [[nodiscard]] std::string list_columns() const;

  void serialize(auto& archive) {
    archive(delimiter, decimal, decimal_given, header_line, data_start, names, quotes);
  }
};

/// Up to `most` rows of `text` that are not empty. The last may be cut off, unless `whole`.
std::vector<csv_record> first_rows(std::string_view text, csv_syntax syntax, bool whole,
                                   std::size_t most);

/// Whether a cell of the row holds this name, in any case.
bool has_name(const csv_record& row, std::string_view name);

/// Whether two texts are equal but for the case of their ASCII letters.
bool same_letters(std::string_view a, std::string_view b);

/// The separator that a user's word stands for. Throws `input_error` without a place.
char delimiter_named(std::string_view word);

/// Whether `sample` is from an old Macintosh file. Its cells may still have line feeds inside.
bool ends_lines_with_cr(std::string_view sample);

/// `sample` is the start of `file`, or all of it if `whole`. Throws `input_error` if the separator
/// or the header is in doubt, and names the option that settles it.
csv_dialect detect_dialect(std::string_view sample, bool whole, const csv_options& options,
                           const std::string& file);

}  // namespace troupe::formats
