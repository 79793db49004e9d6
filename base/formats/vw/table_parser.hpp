#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/formats/csv/dialect.hpp"
#include "base/formats/vw/line_parser.hpp"

namespace troupe::formats {

/// What a parser must know of a table to read any of its blocks.
struct csv_layout {
  csv_dialect dialect;
  std::vector<table_column> columns{};  ///< One for each of the dialect's names.
  std::vector<std::string> labels{};    ///< As in a `table_schema`.

  /// If set, these replace `ignore` and `keep` of the parser's settings.
  std::optional<std::pair<std::string, std::string>> groups{};

  void serialize(auto& archive) { archive(dialect, columns, labels, groups); }
};

/// The position of a label's name, in any case.
std::optional<std::size_t> find_label(const std::vector<std::string>& labels,
                                      std::string_view name);

/// Like `parse_examples`, for a block of a `csv_stream`. docs/reference/formats.md gives the Vowpal
/// Wabbit line that a row equals.
example_batch parse_table(const text_block& block, const csv_layout& layout,
                          const parse_settings& settings);

}  // namespace troupe::formats
