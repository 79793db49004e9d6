#include "actors/sort/datasets/csv/table_plan.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <span>
#include <sstream>
#include <utility>

#include <fmt/format.h>

#include <troupe/error.hpp>

#include "base/core/messages.hpp"
#include "base/formats/csv/cells.hpp"
#include "base/formats/csv/records.hpp"

namespace troupe::sort {

namespace {

using base::quote;
using formats::is_missing;
using rows_view = std::span<const formats::csv_record>;

constexpr std::size_t none = std::string_view::npos;
constexpr std::size_t rows_to_judge_by = 5000;
/// A spreadsheet's width. Each costs a word in every row, even in a row that lacks the cell.
constexpr std::size_t most_keys = 16'384;
constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

/// 0 if `text` is not a whole number.
std::size_t column_number(const std::string& text) {
  return base::parse_number<std::size_t>(text).value_or(0);
}

std::string_view cell_of(const formats::csv_record& row, std::size_t column) {
  return column < row.cells.size() ? row.cells[column].text : std::string_view{};
}

std::vector<std::string_view> cells_of(rows_view rows, std::size_t column) {
  std::vector<std::string_view> cells;
  cells.reserve(rows.size());
  for (const formats::csv_record& row : rows)
    cells.push_back(cell_of(row, column));
  return cells;
}

std::size_t widest(rows_view rows) {
  std::size_t width = 0;
  for (const formats::csv_record& row : rows) {
    std::size_t size = row.cells.size();
    while (size > width && row.cells[size - 1].text.empty())
      --size;
    width = std::max(width, size);
  }
  return width;
}

/// Whether `row` has text in a column where the rows below have numbers.
bool titles_numbers(const formats::csv_record& row, rows_view below) {
  for (std::size_t column = 0; column < row.cells.size(); ++column) {
    const std::string_view text = row.cells[column].text;
    if (!is_missing(text) && !is_number(text) && vote{cells_of(below, column)}.proves_numbers())
      return true;
  }
  return false;
}

/// One column, in which a few cells have a separator. The rows above those are no titles.
bool is_list(rows_view rows) {
  const auto is_single = [](const formats::csv_record& row) { return row.cells.size() == 1; };
  return is_single(rows.front()) && (is_single(rows.back()) || rows.size() > 50) &&
         2 * std::ranges::count_if(rows, is_single) > std::ssize(rows);
}

class planner {
 public:
  planner(std::string_view sample, bool whole, const table_options& asked)
      : sample_{sample}, whole_{whole}, asked_{asked}, options_{asked.csv} {}

  table_plan plan() {
    // The wanted names help to find the header, which may then show that a suffix is part of one.
    read_wanted();
    find_dialect();
    if (read_wanted())
      find_dialect();
    std::size_t start = dialect_.data_start;
    if (start == 0 && sample_.starts_with(byte_order_mark))
      start = byte_order_mark.size();
    plan_.syntax = dialect_.syntax();
    plan_.heading = sample_.substr(0, start);
    const std::size_t newline = sample_.find('\n', start > 0 ? start - 1 : 0);
    plan_.line_end = sample_.substr(0, newline).ends_with('\r') ? "\r\n" : "\n";

    rows_ = rows_from(start, dialect_.delimiter);
    if (dialect_.header_line == 0) {
      for (const std::size_t width = widest(rows_); dialect_.names.size() < width;)
        dialect_.names.push_back(std::to_string(dialect_.names.size() + 1));
    }
    make_room_for_row_names();
    plan_.width = dialect_.names.size();
    refuse_numbers_between_blanks();
    choose_keys();
    warn_of_guesses();
    measure_rows();
    return std::move(plan_);
  }

 private:
  /// Returns whether any name has changed.
  bool read_wanted() {
    bool changed = false;
    wanted_.resize(asked_.by.size());
    for (std::size_t at = 0; at < wanted_.size(); ++at) {
      const wanted_column before =
          std::exchange(wanted_[at], parse_wanted(asked_.by[at], dialect_.names));
      changed |= before.name != wanted_[at].name;
    }
    return changed;
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    throw input_error{{asked_.file, dialect_.header_line}, cause};
  }

  void warn(std::uint64_t line, std::string_view text) {
    plan_.warnings.push_back(place{asked_.file, line}.describe(text));
  }

  [[nodiscard]] std::vector<formats::csv_record> rows_from(std::size_t start,
                                                           char delimiter) const {
    return formats::first_rows(sample_.substr(start), {delimiter, options_.quotes}, whole_,
                               rows_to_judge_by);
  }

  /// A name above numbers with commas in them is one column, and not a title above two.
  [[nodiscard]] bool is_one_column_of_numbers() const {
    if (sample_.find(';') != none)
      return false;
    const std::vector<formats::csv_record> rows = rows_from(0, ';');
    return rows.size() > 1 && rows.front().text.find_first_of(",\t|") == none &&
           std::ranges::all_of(rows_view{rows}.subspan(1), [](const formats::csv_record& row) {
             return is_number(row.cells.front().text);
           });
  }

  void find_dialect() {
    options_ = asked_.csv;
    options_.unique_names = header_named_ = mixed_first_row_ = false;
    const auto named = std::ranges::find_if(
        wanted_, [](const wanted_column& wanted) { return column_number(wanted.name) == 0; });
    if (named != wanted_.end())
      options_.column = named->name;
    if (options_.delimiter == 0 && is_one_column_of_numbers())
      options_.delimiter = ';';
    if (!options_.header)
      settle_header();
    dialect_ = formats::detect_dialect(sample_, whole_, options_, asked_.file);
  }

  [[nodiscard]] std::uint64_t line_of(const formats::csv_record& row) const {
    return 1 + static_cast<std::uint64_t>(std::count(sample_.begin(), row.text.begin(), '\n'));
  }

  /// Decides the cases that the detector would refuse or mistake: a first row with numbers in it,
  /// and a list.
  void settle_header() {
    formats::csv_options bare = options_;
    bare.header = 0;
    const formats::csv_dialect found = formats::detect_dialect(sample_, whole_, bare, asked_.file);
    const std::vector<formats::csv_record> rows = rows_from(found.data_start, found.delimiter);
    if (rows.empty() ||
        (!options_.column.empty() && std::ranges::any_of(rows, [&](const auto& row) {
          return formats::has_name(row, options_.column);
        })))
      return;
    const formats::csv_record& first = rows.front();
    if (std::ranges::none_of(first.cells, [](const auto& cell) { return is_number(cell.text); })) {
      if (is_list(rows))
        options_.header = line_of(first);
      return;
    }
    // As in `--by 2020` with a column for each year. An unknown name gets suggestions this way.
    const bool names_a_cell = std::ranges::any_of(wanted_, [&](const wanted_column& wanted) {
      return column_number(wanted.name) > widest(rows) && formats::has_name(first, wanted.name);
    });
    if (names_a_cell || !options_.column.empty()) {
      options_.header = line_of(first);
      header_named_ = true;
    } else if (!titles_numbers(first, rows_view{rows}.subspan(1))) {
      const std::string_view corner = first.cells.front().text;
      if (corner.empty() && counts_columns(first, 1)) {
        base::refuse({asked_.file, line_of(first)},
                     "this row may be data, or the header of a data frame without names; say "
                     "--header 0 or --header {}",
                     line_of(first));
      }
      options_.header = 0;
      mixed_first_row_ =
          counts_columns(first, 0) || (!is_number(corner) && looks_like_years(first));
    }
  }

  /// Whether the cells from `start` on are 0, 1 and so on, as a data frame names its columns.
  static bool counts_columns(const formats::csv_record& row, std::size_t start) {
    for (std::size_t at = start; at < row.cells.size(); ++at) {
      if (row.cells[at].text != std::to_string(at - start))
        return false;
    }
    return row.cells.size() > (start > 0 ? 1 : 2);
  }

  /// Whether every number in the row could be a year that names its column.
  static bool looks_like_years(const formats::csv_record& row) {
    return std::ranges::all_of(row.cells, [](const formats::csv_cell& cell) {
      const std::size_t year = column_number(cell.value());
      return !is_number(cell.text) || (year >= 1800 && year < 2200);
    });
  }

  [[noreturn]] void refuse_unknown(const std::string& name) const {
    const std::size_t colon = name.rfind(':');
    if (colon != none && dialect_.find_column(name.substr(0, colon))) {
      refuse(fmt::format(
          "{} cannot follow a column; it takes :number, :text or :date, and :asc or :desc",
          quote(name.substr(colon))));
    }
    const std::size_t comma = name.find(',');
    // Any two short names are near each other.
    const std::string near =
        column_number(name) > 0 || name.size() < 3 ? "" : base::nearest(name, dialect_.names);
    std::string hint = "the columns are " + dialect_.list_columns();
    if (comma != none && dialect_.find_column(name.substr(0, comma)))
      hint = "give each column its own --by";
    else if (!near.empty())
      hint = fmt::format("did you mean {}?", quote(near));
    else if (column_number(name) == 0)
      hint += ", or their numbers from 1";
    refuse(fmt::format("there is no column {}; {}", quote(name), hint));
  }

  [[nodiscard]] std::size_t index_of(const std::string& name) const {
    const std::optional<std::size_t> found = dialect_.find_column(name);
    if (!found) {
      const std::size_t number = column_number(name);
      if (number == 0 || number > widest(rows_))
        refuse_unknown(name);
      return number - 1;
    }
    const std::string& title = dialect_.names[*found];
    if (formats::same_letters(title, name) && std::ranges::count(dialect_.names, title) > 1)
      refuse(fmt::format("several columns are named {}; give a number from 1", quote(title)));
    return *found;
  }

  void choose_keys() {
    if (plan_.width == 0) {
      if (!whole_)
        refuse("the start of the file has only empty rows");
      plan_.keys.emplace_back();
      return;
    }
    for (const wanted_column& wanted : wanted_)
      add_key(index_of(wanted.name), wanted);
    if (!wanted_.empty())
      return;
    if (asked_.needs_column && plan_.width > 1)
      refuse("say which column to rank with --by; the columns are " + dialect_.list_columns());
    if (plan_.width > most_keys) {
      refuse(fmt::format("the table has {} columns, and a sort takes at most {}; choose with --by",
                         plan_.width, most_keys));
    }
    for (std::size_t index = 0; index < plan_.width; ++index)
      add_key(index, {});
  }

  void add_key(std::size_t index, const wanted_column& wanted) {
    const bool named = index < plan_.width && !dialect_.names[index].empty();
    key_column& key = plan_.keys.emplace_back(
        key_column{.index = index,
                   .name = named ? dialect_.names[index] : std::to_string(index + 1),
                   .descending = wanted.descending.value_or(asked_.descending)});
    const std::optional<type_doubt> doubt =
        choose_type(key, wanted, cells_of(rows_, index), dialect_);
    if (!doubt)
      return;
    // Without --by, the later columns only break ties, and are not worth a refusal.
    const bool breaks_ties = wanted_.empty() && index > 0;
    if (doubt->fatal && !breaks_ties)
      refuse(doubt->text);
    if (!breaks_ties || !std::exchange(doubted_tie_, true))
      warn(dialect_.header_line, doubt->text + (doubt->fatal ? "; it is sorted as text" : ""));
  }

  /// As NumPy's savetxt writes them.
  void refuse_numbers_between_blanks() const {
    const auto is_several_numbers = [](const formats::csv_record& row) {
      std::istringstream words{std::string{row.cells.front().text}};
      std::size_t count = 0;
      for (std::string word; words >> word; ++count) {
        if (!is_number(word))
          return false;
      }
      return count > 1 && !is_number(row.cells.front().text);
    };
    if (plan_.width == 1 && asked_.csv.delimiter == 0 &&
        std::ranges::none_of(wanted_, [](const auto& each) { return each.type.has_value(); }) &&
        2 * std::ranges::count_if(rows_, is_several_numbers) > std::ssize(rows_)) {
      refuse(
          "blanks seem to separate the numbers of a row; say --delimiter ' ', or --by 1:text to "
          "sort whole lines");
    }
  }

  /// R leaves out the header's cell above the row names, which all differ.
  void make_room_for_row_names() {
    const std::size_t named = dialect_.names.size();
    std::set<std::string_view> row_names;
    if (dialect_.header_line == 0 || widest(rows_) != named + 1 ||
        !std::ranges::all_of(rows_, [&](const formats::csv_record& row) {
          return row.cells.size() == named + 1 && row_names.insert(row.cells.front().text).second;
        }))
      return;
    const std::vector<formats::csv_record> heading = rows_from(0, dialect_.delimiter);
    const auto header = std::ranges::find(heading, dialect_.header_line,
                                          [this](const auto& row) { return line_of(row); });
    if (header == heading.end() || header->cells.size() != named)
      return;
    dialect_.names.insert(dialect_.names.begin(), "");
    warn(dialect_.header_line,
         "the header has one cell fewer than the rows, so their first cells are taken for row "
         "names");
  }

  void warn_of_guesses() {
    if (mixed_first_row_)
      warn(1, "this row is sorted as data, since it has a number; say --header 1 to keep it first");
    if (asked_.csv.header || dialect_.header_line == 0 || rows_.empty())
      return;
    formats::csv_record header;
    std::size_t filled_rows = 0;
    for (std::string_view rest = plan_.heading; !rest.empty();) {
      header.take(rest, dialect_.syntax());
      filled_rows += header.filled() > 0 && !header.text.starts_with("sep=") ? 1U : 0U;
    }
    if (filled_rows > 1) {
      warn(dialect_.header_line,
           "this row is taken for the header, and the rows above stay there as titles; --header "
           "LINE names another");
    } else if (options_.column.empty() && !header_named_ && !titles_numbers(header, rows_)) {
      warn(dialect_.header_line, fmt::format("this row is taken for the header; say --header 0 to "
                                             "sort it too, or --header {} to confirm",
                                             dialect_.header_line));
    }
  }

  void measure_rows() {
    std::size_t text = 0;
    std::size_t key_size = 0;
    key_words words;
    for (const formats::csv_record& row : rows_) {
      words.clear();
      text += row.text.size();
      for (const key_column& key : plan_.keys) {
        const std::string_view cell = cell_of(row, key.index);
        if (key.type != cell_type::number ||
            append_number(key.number_in(cell), key.style, words) != reading::number)
          append_text(cell.empty() ? " " : cell, words);
      }
      key_size += words.size();
    }
    const auto count = static_cast<double>(std::max<std::size_t>(rows_.size(), 1));
    plan_.row_bytes = std::max(1.0, static_cast<double>(text) / count);
    plan_.key_bytes = static_cast<double>(key_size * sizeof(std::uint64_t)) / count;
  }

  std::string_view sample_;
  bool whole_;
  const table_options& asked_;
  formats::csv_options options_;
  std::vector<wanted_column> wanted_;
  formats::csv_dialect dialect_;
  std::vector<formats::csv_record> rows_;
  bool header_named_ = false;
  bool mixed_first_row_ = false;
  bool doubted_tie_ = false;
  table_plan plan_;
};

}  // namespace

table_plan plan_table(std::string_view sample, bool whole, const table_options& asked) {
  return planner{sample, whole, asked}.plan();
}

}  // namespace troupe::sort
