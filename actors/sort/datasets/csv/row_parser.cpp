#include "actors/sort/datasets/csv/row_parser.hpp"

#include <algorithm>
#include <bit>

#include <fmt/format.h>

#include "base/core/messages.hpp"
#include "base/formats/bytes/scanning.hpp"
#include "base/formats/bytes/text_blocks.hpp"
#include "base/formats/csv/cells.hpp"
#include "base/formats/csv/numbers.hpp"

// Pointers here are positions in padded text, never C strings.
// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage)

namespace troupe::sort {

namespace {

using base::quote;

/// One bit for each of the 64 bytes at `at` that equals `wanted`.
inline std::uint64_t matches(const char* at, char wanted) {
  std::uint64_t bits = 0;
#ifdef __SSE2__
#pragma GCC unroll 4
  for (unsigned offset = 0; offset < 64; offset += 16) {
    const __m128i equal =
        _mm_cmpeq_epi8(formats::load<__m128i>(at + offset), _mm_set1_epi8(wanted));
    bits |= std::uint64_t{static_cast<unsigned>(_mm_movemask_epi8(equal))} << offset;
  }
#else
  for (unsigned offset = 0; offset < 64; ++offset)
    bits |= std::uint64_t{at[offset] == wanted} << offset;
#endif
  return bits;
}

std::uint64_t newlines_in(std::string_view text) {
  return static_cast<std::uint64_t>(std::ranges::count(text, '\n'));
}

bool is_filled(const formats::csv_cell& cell) {
  return !cell.text.empty();
}

std::string why_unreadable(const key_column& column, std::string_view text, reading found) {
  if (found == reading::ambiguous) {
    return fmt::format(
        "{} may have a decimal mark or a thousands separator; say --decimal point or --decimal "
        "comma",
        quote(text));
  }
  if (!formats::is_utf8(text))
    return fmt::format("the cell {}", formats::not_utf8);
  std::string hint;
  if (text == column.name)
    hint = ", but a repeat of the header";
  else if (column.type == cell_type::date && !column.date_format.empty())
    hint = " of the form " + column.date_format;
  else if (const char mark = formats::proven_mark(text);
           mark == formats::other_mark(column.style.mark))
    hint = fmt::format(" with a decimal {}", mark == '.' ? "comma" : "point");
  else if (!column.prefix.empty() || !column.suffix.empty())
    hint = fmt::format(" of the form {}", quote(column.prefix + "N" + column.suffix));
  return fmt::format("{} is not a {}{}; correct it, or sort the column as text with {}",
                     quote(text), column.type == cell_type::date ? "date" : "number", hint,
                     column.flag("text"));
}

}  // namespace

void findings::add(const findings& later) {
  if (bad_line > 0)
    return;
  if (later.bad_line > 0) {
    bad_line = lines + later.bad_line;
    bad_column = later.bad_column;
    bad_cause = later.bad_cause;
  }
  for (const auto kind : {&findings::ragged, &findings::empty, &findings::missing,
                          &findings::undated, &findings::not_utf8})
    (this->*kind).add((later.*kind).count, lines + (later.*kind).first_line);
  if (later.last_filled_line > 0) {
    last_filled_line = lines + later.last_filled_line;
    ends_with_totals = later.ends_with_totals;
  }
  rows += later.rows;
  lines += later.lines;
}

void row_parser::parse(const buffer& records, const table_plan& plan, const row_filter& filter) {
  plan_ = &plan;
  found_ = {};
  heads_.clear();
  sizes_.clear();
  tail_sizes_.clear();
  tails_.clear();
  numbers_.clear();
  copied_.clear();
  cell_starts_.resize(plan.width + padding + 2);
  std::string_view rest{reinterpret_cast<const char*>(records.data()), records.size()};
  std::string_view last_filled;
  while (!rest.empty() && found_.bad_line == 0) {
    key_.clear();
    const bool plain = take_plain_row(rest);
    if (!plain && !take_any_row(rest))
      break;
    row_is_empty_ = !plain && std::ranges::none_of(record_.cells, is_filled);
    for (const key_column& column : plan.keys) {
      formats::csv_cell cell;
      if (plain && column.index < plan.width) {
        cell.text = {cell_starts_[column.index], cell_starts_[column.index + 1] - 1};
        // The signed comparison also catches the bytes of wide blanks.
        if (!cell.text.empty() && (static_cast<signed char>(cell.text.front()) <= ' ' ||
                                   static_cast<signed char>(cell.text.back()) <= ' '))
          cell.text = formats::trimmed(cell.text);
      } else if (!plain && column.index < record_.cells.size()) {
        cell = record_.cells[column.index];
      }
      if (!add_cell(column, cell))
        return;
    }
    keep_row(filter);
    if (!row_is_empty_) {
      last_filled = row_;
      found_.last_filled_line = found_.lines + 1;
    }
    ++found_.rows;
    found_.lines += !plain && record_.has_quotes ? newlines_in(row_) : 1;
  }
  if (!last_filled.empty()) {
    record_.take(last_filled, plan.syntax);
    found_.ends_with_totals = formats::is_totals(record_);
  }
  text_ = filter.copies_text ? buffer::copy_of(std::as_bytes(std::span{copied_})) : records;
}

row_run row_parser::take_run() {
  return {heads_, sizes_, tail_sizes_, tails_, numbers_, 0, std::exchange(text_, {})};
}

/// Takes a row of the table's width that has no quotes and is not empty, or returns false.
bool row_parser::take_plain_row(std::string_view& rest) {
  const char** const starts = cell_starts_.data();
  const std::size_t width = plan_->width;
  const char delimiter = plan_->syntax.delimiter;
  std::size_t count = 0;
  starts[count++] = rest.data();
  for (const char* at = rest.data(); count <= width && at <= &rest.back(); at += 64) {
    const std::uint64_t newlines = matches(at, '\n');
    const std::uint64_t in_row = (newlines - 1) & ~newlines;
    if ((matches(at, '"') & in_row) != 0)
      return false;
    for (std::uint64_t marks = matches(at, delimiter) & in_row; marks != 0; marks &= marks - 1)
      starts[count++] = at + std::countr_zero(marks) + 1;
    if (newlines != 0) {
      const char* const end = at + std::countr_zero(newlines) + 1;
      row_ = {rest.data(), end};
      starts[count] = row_.ends_with("\r\n") ? end - 1 : end;
      if (count != width || starts[count] == starts[0] + width ||
          row_.size() > formats::longest_line)
        return false;
      rest.remove_prefix(row_.size());
      return true;
    }
  }
  return false;
}

bool row_parser::take_any_row(std::string_view& rest) {
  // The limit makes a fault look the same wherever the text was cut into pieces.
  std::string_view start = rest.substr(0, formats::longest_line);
  record_.take(start, plan_->syntax);
  row_ = record_.text;
  if (record_.fault != nullptr)
    return refuse(record_.fault, std::string{formats::unclosed_quote});
  if (!record_.complete)
    return refuse(row_.data(),
                  fmt::format("the row is longer than {} MiB", formats::longest_line >> 20));
  rest.remove_prefix(row_.size());
  const std::span cells = record_.cells;
  if (std::ranges::none_of(cells, is_filled))
    found_.empty.add(plan_->width > 1 ? 1 : 0, found_.lines + 1);
  else if (cells.size() < plan_->width ||
           std::ranges::any_of(cells.subspan(plan_->width), is_filled))
    found_.ragged.add(1, found_.lines + 1);
  return true;
}

bool row_parser::add_cell(const key_column& column, const formats::csv_cell& cell) {
  if (cell.text.empty()) {
    // An empty row has a warning of its own.
    if (column.type != cell_type::text && !row_is_empty_)
      found_.missing.add(1, found_.lines + 1);
    key_.push_back(empty_cell);
    return true;
  }
  if (column.type == cell_type::number && column.prefix.empty() && column.suffix.empty()) {
    const std::uint64_t word = short_number(cell.text, column.style.plain_mark());
    if (word != empty_cell) {
      key_.push_back(column.descending ? ~word : word);
      return true;
    }
  }
  return add_other_cell(column, cell);
}

bool row_parser::add_other_cell(const key_column& column, const formats::csv_cell& cell) {
  const std::size_t start = key_.size();
  if (column.type == cell_type::text) {
    add_text(cell);
  } else if (formats::is_missing(cell.text)) {
    found_.missing.add(1, found_.lines + 1);
    key_.push_back(empty_cell);
    return true;
  } else if (column.type == cell_type::number) {
    const reading found = append_number(column.number_in(cell.text), column.style, key_);
    if (found != reading::number)
      return refuse(cell.text.data(), why_unreadable(column, cell.text, found));
  } else if (const std::optional<moment> when = read_moment(cell.text, column.date_format)) {
    append_moment(*when, key_);
  } else if (column.only_dates) {
    return refuse(cell.text.data(), why_unreadable(column, cell.text, reading::text));
  } else {
    found_.undated.add(1, found_.lines + 1);
    key_.push_back(odd_cell);
    add_text(cell);
    return true;
  }
  for (std::size_t at = start; column.descending && at < key_.size(); ++at)
    key_[at] = ~key_[at];
  return true;
}

/// Text is compared with its padding, which the cell has lost.
void row_parser::add_text(const formats::csv_cell& cell) {
  const char stop = cell.quoted ? '"' : plan_->syntax.delimiter;
  const char* const row_end = &row_.back() - (row_.ends_with("\r\n") ? 1 : 0);
  const char* begin = cell.text.data();
  const char* end = begin + cell.text.size();
  while (begin > row_.data() && begin[-1] != stop)
    --begin;
  while (end < row_end && *end != stop)
    ++end;
  const std::size_t start = key_.size();
  const formats::csv_cell padded{{begin, end}, cell.quoted};
  if (cell.quoted && padded.text.find('"') != std::string_view::npos)
    append_text(padded.value(), key_);
  else
    append_text(padded.text, key_);
  const auto is_ascii = [](std::uint64_t word) { return (word & 0x8080808080808000U) == 0; };
  if (!std::ranges::all_of(std::span{key_}.subspan(start), is_ascii) &&
      !formats::is_utf8(cell.text))
    found_.not_utf8.add(1, found_.lines + 1);
}

void row_parser::keep_row(const row_filter& filter) {
  if (filter.before && !std::ranges::lexicographical_compare(key_, *filter.before))
    return;
  if (key_.size() > 1) {
    tail_sizes_.resize(heads_.size());
    tails_.insert(tails_.end(), key_.begin() + 1, key_.end());
  }
  if (!tails_.empty())
    tail_sizes_.push_back(static_cast<std::uint32_t>(key_.size() - 1));
  heads_.push_back(key_.front());
  sizes_.push_back(static_cast<std::uint32_t>(row_.size()));
  if (filter.with_numbers)
    numbers_.push_back(static_cast<std::int64_t>(found_.rows));
  if (filter.copies_text)
    copied_ += row_;
}

bool row_parser::refuse(const char* at, std::string cause) {
  const std::string_view before{row_.data(), at};
  found_.bad_line = found_.lines + 1 + newlines_in(before);
  found_.bad_column = before.size() - (before.rfind('\n') + 1) + 1;
  found_.bad_cause = std::move(cause);
  return false;
}

}  // namespace troupe::sort

// NOLINTEND(bugprone-suspicious-stringview-data-usage)
