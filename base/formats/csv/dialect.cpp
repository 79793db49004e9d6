#include "base/formats/csv/dialect.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include <fmt/format.h>
#include <strings.h>

#include <troupe/error.hpp>

#include "base/core/messages.hpp"
#include "base/formats/csv/numbers.hpp"
#include "base/formats/csv/records.hpp"

// Pointers here are positions in the sample, never C strings.
// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage)

namespace troupe::formats {

namespace {

using base::quote;

constexpr std::size_t rows_to_judge_by = 200;

/// Data frames leave the column of their row names without a name, so it counts as filled.
std::size_t width_of(const csv_record& row) {
  return row.filled() + (row.cells.front().text.empty() ? 1 : 0);
}

class detector {
 public:
  detector(std::string_view sample, bool whole, const csv_options& options, const std::string& file)
      : sample_{sample}, body_{sample}, whole_{whole}, options_{options}, file_{file} {}

  csv_dialect detect() {
    dialect_.quotes = options_.quotes;
    const char announced = take_separator_line();
    if (options_.header.value_or(0) > 0)
      skip_to_line(*options_.header);
    dialect_.delimiter = options_.delimiter != 0 ? options_.delimiter
                         : announced != 0        ? announced
                                                 : choose_delimiter();
    const std::vector<csv_record> rows = rows_with(dialect_.delimiter);
    if (rows.empty() && !whole_) {
      refuse(body_.data(), fmt::format("no row ends within the first {} KiB; the first row is too "
                                       "long, or a quote is left open",
                                       sample_.size() >> 10));
    }
    dialect_.data_start = offset_of(body_.data());
    if (rows.empty())
      return dialect_;
    if (options_.header == 0U)
      number_columns(rows);
    else
      name_columns(options_.header ? rows.front() : choose_header(rows));
    dialect_.decimal_given = options_.decimal != 0;
    dialect_.decimal = dialect_.decimal_given ? options_.decimal : choose_decimal();
    return dialect_;
  }

 private:
  [[nodiscard]] std::size_t offset_of(const char* at) const {
    return static_cast<std::size_t>(at - sample_.data());
  }

  [[nodiscard]] std::uint64_t line_of(const char* at) const {
    return 1 + static_cast<std::uint64_t>(std::count(sample_.data(), at, '\n'));
  }

  [[noreturn]] void refuse(const char* at, std::string_view cause) const {
    throw input_error{{file_, line_of(at)}, cause};
  }

  /// Excel's `sep=;` on the first line.
  char take_separator_line() {
    std::string_view line = body_.substr(0, body_.find('\n'));
    const std::size_t size = std::min(line.size() + 1, body_.size());
    if (line.starts_with("\xef\xbb\xbf"))
      line.remove_prefix(3);
    if (line.starts_with('"'))
      line.remove_prefix(1);
    if (line.size() < 5 || !same_letters(line.substr(0, 4), "sep=") ||
        line.find_first_not_of(std::string{line[4], '"', '\r', ' '}, 4) != std::string_view::npos)
      return 0;
    body_.remove_prefix(size);
    return line[4];
  }

  void skip_to_line(std::uint64_t line) {
    body_ = sample_;
    for (std::uint64_t skipped = 1; skipped < line && !body_.empty(); ++skipped)
      body_.remove_prefix(std::min(body_.find('\n'), body_.size() - 1) + 1);
    if (body_.empty())
      base::refuse({file_}, "--header {} is too far into the file", line);
  }

  /// The first rows that are not empty.
  [[nodiscard]] std::vector<csv_record> rows_with(char delimiter) const {
    return first_rows(body_, {delimiter, options_.quotes}, whole_, rows_to_judge_by);
  }

  /// The widest row with the column that the user named, or null.
  [[nodiscard]] const csv_record* row_with_name(const std::vector<csv_record>& rows) const {
    if (options_.column.empty() || spells_number(options_.column))
      return nullptr;
    const csv_record* best = nullptr;
    for (const csv_record& row : rows) {
      if (has_name(row, options_.column) && (best == nullptr || width_of(row) > width_of(*best)))
        best = &row;
    }
    return best;
  }

  /// The one that finds the named column, and splits the most rows into equally many cells.
  [[nodiscard]] char choose_delimiter() const {
    using merit = std::pair<bool, std::size_t>;
    merit best{};
    char chosen = ',';
    char rival = 0;
    for (const char delimiter : {',', ';', '\t', '|'}) {
      const std::vector<csv_record> rows = rows_with(delimiter);
      const csv_record* const named = row_with_name(rows);
      merit found{named != nullptr && named->cells.size() > 1, 0};
      std::map<std::size_t, std::size_t> rows_of_size;
      for (const csv_record& row : rows) {
        if (row.filled() > 1 && row.fault == nullptr)
          found.second = std::max(found.second, ++rows_of_size[row.cells.size()]);
      }
      if (found > best) {
        best = found;
        chosen = delimiter;
        rival = 0;
      } else if (found == best && found.second > 0) {
        rival = delimiter;
      }
    }
    if (rival != 0) {
      refuse(body_.data(),
             fmt::format("either {} or {} may separate the cells; choose one with --delimiter",
                         quote({&chosen, 1}), quote({&rival, 1})));
    }
    return chosen;
  }

  /// The row with the named column, or else the first that is as wide as the table.
  [[nodiscard]] const csv_record& choose_header(const std::vector<csv_record>& rows) const {
    if (const csv_record* named = row_with_name(rows))
      return *named;
    std::vector<std::size_t> widths;
    for (const csv_record& row : rows) {
      if (row.filled() > 1)
        widths.push_back(row.filled());
    }
    std::ranges::sort(widths);
    const std::size_t usual = widths.empty() ? 1 : widths[(widths.size() - 1) / 2];
    const auto header = std::ranges::find_if(rows, [usual](const csv_record& row) {
      return width_of(row) >= usual && (row.filled() > 1 || usual == 1);
    });
    for (const csv_record& title : std::span{rows.begin(), header}) {
      if (title.filled() > std::max<std::size_t>(usual / 2, 1) && !title.text.starts_with('#')) {
        refuse(title.text.data(),
               "this row is narrower than the table, so it may be a title or the header; give the "
               "header's line with --header LINE");
      }
    }
    for (const csv_cell& cell : header->cells) {
      if (spells_number(cell.text)) {
        refuse(header->text.data(),
               fmt::format("{} is a number, so this row may be data or the header; say --header 0 "
                           "if there is no header, or --header {} if this is it",
                           quote(cell.text), line_of(header->text.data())));
      }
    }
    return *header;
  }

  void name_columns(const csv_record& header) {
    if (header.fault != nullptr)
      refuse(header.fault,
             "a quote in the header is not closed at the end of its cell; say --quote none if the "
             "file quotes no cells");
    std::set<std::string> seen;
    for (const csv_cell& cell : header.cells) {
      const std::string& name = dialect_.names.emplace_back(cell.value());
      if (options_.unique_names && !name.empty() && !seen.insert(name).second)
        refuse(header.text.data(), fmt::format("two columns are named {}", quote(name)));
    }
    while (dialect_.names.back().empty())
      dialect_.names.pop_back();
    dialect_.header_line = line_of(header.text.data());
    dialect_.data_start = offset_of(header.text.data()) + header.text.size();
  }

  /// As many as the first row has cells, less those at the end that no row fills.
  void number_columns(const std::vector<csv_record>& rows) {
    std::size_t count = rows.front().cells.size();
    const auto fills_last = [&count](const csv_record& row) {
      return row.cells.size() >= count && !row.cells[count - 1].text.empty();
    };
    while (std::ranges::none_of(rows, fills_last))
      --count;
    for (std::size_t number = 1; number <= count; ++number)
      dialect_.names.push_back(std::to_string(number));
  }

  /// The mark that more cells prove.
  [[nodiscard]] char choose_decimal() const {
    std::size_t points = 0;
    std::size_t commas = 0;
    csv_record row;
    for (std::string_view rest = sample_.substr(dialect_.data_start); !rest.empty();) {
      row.take(rest, dialect_.syntax());
      if (!row.complete && !whole_)
        break;
      for (const csv_cell& cell : row.cells) {
        const char mark = proven_mark(cell.text);
        points += mark == '.' ? 1 : 0;
        commas += mark == ',' ? 1 : 0;
      }
    }
    if (points + commas == 0)
      return 0;
    return commas > points ? ',' : '.';
  }

  std::string_view sample_;
  std::string_view body_;
  bool whole_;
  const csv_options& options_;
  const std::string& file_;
  csv_dialect dialect_;
};

}  // namespace

std::optional<std::size_t> csv_dialect::find_column(std::string_view wanted) const {
  auto found = std::ranges::find(names, wanted);
  if (found == names.end())
    found =
        std::ranges::find_if(names, [&](const auto& name) { return same_letters(name, wanted); });
  if (found != names.end())
    return found - names.begin();
  const std::size_t number = base::parse_number<std::size_t>(wanted).value_or(0);
  if (number >= 1 && number <= names.size())
    return number - 1;
  return std::nullopt;
}

bool csv_dialect::is_header(const csv_record& row) const {
  return header_line > 0 && row.cells.size() >= names.size() &&
         std::equal(names.begin(), names.end(), row.cells.begin(),
                    [](const auto& name, const csv_cell& cell) { return cell.text == name; });
}

std::string csv_dialect::list_columns() const {
  return base::list_some(base::texts_of(names, quote), 40);
}

std::vector<csv_record> first_rows(std::string_view text, csv_syntax syntax, bool whole,
                                   std::size_t most) {
  std::vector<csv_record> rows;
  for (csv_record row; !text.empty() && rows.size() < most;) {
    row.take(text, syntax);
    if ((row.complete || whole) && row.filled() > 0)
      rows.push_back(row);
  }
  return rows;
}

bool has_name(const csv_record& row, std::string_view name) {
  return std::ranges::any_of(
      row.cells, [&](const csv_cell& cell) { return same_letters(cell.value(), name); });
}

bool same_letters(std::string_view a, std::string_view b) {
  return a.size() == b.size() && (a.empty() || strncasecmp(a.data(), b.data(), a.size()) == 0);
}

char delimiter_named(std::string_view word) {
  if (word == "tab" || word == "\\t")
    return '\t';
  if (word.size() != 1 ||
      std::string_view{"\t !#$%&*,/:;@^|~\x01\x1f"}.find(word) == std::string_view::npos) {
    base::refuse({}, "{} cannot separate cells; give one sign, such as ';', or the word tab",
                 quote(word));
  }
  return word.front();
}

bool ends_lines_with_cr(std::string_view sample) {
  return sample.find("\r\n") == std::string_view::npos && sample.find('\r') < sample.find('\n');
}

csv_dialect detect_dialect(std::string_view sample, bool whole, const csv_options& options,
                           const std::string& file) {
  return detector{sample, whole, options, file}.detect();
}

}  // namespace troupe::formats

// NOLINTEND(bugprone-suspicious-stringview-data-usage)
