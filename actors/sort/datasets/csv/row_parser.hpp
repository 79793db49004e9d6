#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "actors/sort/datasets/csv/row_table.hpp"
#include "actors/sort/datasets/csv/table_plan.hpp"
#include "base/formats/csv/records.hpp"

namespace troupe::sort {

/// Rows of a kind that deserves a warning.
struct odd_rows {
  std::uint64_t count = 0;
  std::uint64_t first_line = 0;

  void add(std::uint64_t more, std::uint64_t line) {
    first_line = count == 0 ? line : first_line;
    count += more;
  }

  void serialize(auto& archive) { archive(count, first_line); }
};

/// What a stretch of text held. Lines count from 1 at its start, and 0 means none.
struct findings {
  std::uint64_t rows = 0;
  std::uint64_t lines = 0;
  odd_rows ragged;
  odd_rows empty;    ///< Only in a table of several columns.
  odd_rows missing;  ///< This and the next two count cells of keys.
  odd_rows undated;
  odd_rows not_utf8;
  std::uint64_t last_filled_line = 0;
  bool ends_with_totals = false;  ///< Whether the row on that line is labelled so.
  std::uint64_t bad_line = 0;
  std::uint64_t bad_column = 0;
  std::string bad_cause;

  /// Adds the stretch that follows. Nothing after a bad line counts.
  void add(const findings& later);

  void serialize(auto& archive) {
    archive(rows, lines, ragged, empty, missing, undated, not_utf8, last_filled_line,
            ends_with_totals, bad_line, bad_column, bad_cause);
  }
};

/// Which rows a parser keeps.
struct row_filter {
  bool with_numbers = false;
  bool copies_text = false;           ///< So that a few rows do not keep all the text alive.
  std::optional<key_words> before{};  ///< Only those with a lower key. Needs `copies_text`.
};

/// Finds the rows of a piece of text and makes their keys. Reusing it saves allocations.
class row_parser {
 public:
  /// It may read this many bytes past the text.
  static constexpr std::size_t padding = 64;

  /// `records` are whole, unless the last is too long. Stops at the first bad row.
  void parse(const buffer& records, const table_plan& plan, const row_filter& filter);

  [[nodiscard]] const findings& found() const { return found_; }

  /// The rows that were kept. It is valid until the next `parse`, and may be taken once.
  row_run take_run();

 private:
  bool take_plain_row(std::string_view& rest);
  bool take_any_row(std::string_view& rest);
  bool add_cell(const key_column& column, const formats::csv_cell& cell);
  bool add_other_cell(const key_column& column, const formats::csv_cell& cell);
  void add_text(const formats::csv_cell& cell);
  void keep_row(const row_filter& filter);
  bool refuse(const char* at, std::string cause);

  const table_plan* plan_ = nullptr;
  findings found_;
  bool row_is_empty_ = false;
  std::string_view row_;
  formats::csv_record record_;
  std::vector<const char*> cell_starts_;
  key_words key_;

  std::vector<std::uint64_t> heads_;
  std::vector<std::uint32_t> sizes_;
  std::vector<std::uint32_t> tail_sizes_;
  std::vector<std::uint64_t> tails_;
  std::vector<std::int64_t> numbers_;
  std::string copied_;
  buffer text_;
};

}  // namespace troupe::sort
