#include "actors/sort/datasets/csv/key_column.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "actors/sort/datasets/csv/dates.hpp"
#include "base/core/messages.hpp"
#include "base/formats/bytes/scanning.hpp"
#include "base/formats/csv/cells.hpp"
#include "base/formats/csv/numbers.hpp"

namespace troupe::sort {

namespace {

using cells_view = std::span<const std::string_view>;

constexpr std::string_view all_digits = "0123456789";

bool is_letter(char c) {
  return std::isalpha(static_cast<unsigned char>(c)) != 0;
}

/// What comes before and after the first number in a cell. A sign belongs to the number, unless it
/// follows a payload as in `item-7`.
std::pair<std::string_view, std::string_view> around_number(std::string_view cell) {
  std::size_t first = std::min(cell.find_first_of(all_digits), cell.size());
  std::size_t last = first;
  while (last < cell.size() && (formats::is_digit(cell[last]) ||
                                (std::string_view{".,' "}.find(cell[last]) != cell.npos &&
                                 last + 1 < cell.size() && formats::is_digit(cell[last + 1]))))
    ++last;
  for (const std::string_view sign : {".", ",", "+", "-", "\u2212"}) {
    const std::size_t start = first - sign.size();
    if (cell.substr(0, first).ends_with(sign) && (start == 0 || !is_letter(cell[start - 1])))
      first = start;
  }
  return {cell.substr(0, first), cell.substr(last)};
}

bool share_text_around_numbers(cells_view cells) {
  return !cells.empty() && std::ranges::all_of(cells, [first = around_number(cells[0])](auto cell) {
    return cell.find_first_of(all_digits) != cell.npos && around_number(cell) == first;
  });
}

/// Whether a person might expect these cells in the order of their numbers.
bool are_mostly_digits(cells_view cells) {
  const auto is_numeric = [](std::string_view cell) {
    const std::ptrdiff_t count = std::ranges::count_if(cell, formats::is_digit);
    return count > 0 &&
           (around_number(cell).first.empty() || count >= std::ranges::count_if(cell, is_letter));
  };
  return 2 * std::ranges::count_if(cells, is_numeric) > std::ssize(cells);
}

/// The column's own cells prove its decimal mark if they can, and otherwise the table's do.
number_style style_of(const key_column& column, cells_view cells,
                      const formats::csv_dialect& dialect) {
  std::ptrdiff_t lead_of_points = 0;
  for (const std::string_view cell : cells) {
    if (const char mark = formats::proven_mark(column.number_in(cell)); mark != 0)
      lead_of_points += mark == '.' ? 1 : -1;
  }
  if (dialect.decimal_given || lead_of_points == 0)
    return {dialect.decimal, dialect.delimiter == ';' ? '\0' : '.'};
  return {lead_of_points > 0 ? '.' : ','};
}

std::optional<type_doubt> take_date_format(key_column& column, const date_readings& readings) {
  const auto naming = [&](std::size_t at) { return column.flag("date=" + readings.best[at]); };
  if (readings.best.size() > 1) {
    return type_doubt{fmt::format("the dates in column {} can be read in two ways; say {} or {}",
                                  base::quote(column.name), naming(0), naming(1)),
                      true};
  }
  column.type = cell_type::date;
  column.date_format = readings.best.front();
  if (column.date_format.find("%y") == std::string::npos)
    return std::nullopt;
  return type_doubt{
      fmt::format("column {} is read as dates whose last two digits are a year from 1969 to 2068; "
                  "say {} to confirm, or {}",
                  base::quote(column.name), naming(0), column.flag("text"))};
}

std::optional<type_doubt> doubt_text(const key_column& column, cells_view cells, bool mixed_dates) {
  const std::string name = base::quote(column.name);
  const bool shared = share_text_around_numbers(cells);
  const auto is_as_long = [&](std::string_view cell) { return cell.size() == cells[0].size(); };
  // Labels such as `run07` are in order as text.
  if (shared && std::ranges::all_of(cells, is_as_long) && is_letter(cells[0].front()) &&
      std::ranges::none_of(cells, [](auto cell) { return cell.find_first_of("-.,") != cell.npos; }))
    return std::nullopt;
  if (!mixed_dates && !shared && !are_mostly_digits(cells))
    return std::nullopt;
  if (!std::ranges::all_of(cells, formats::is_utf8))
    return type_doubt{fmt::format("column {} {}", name, formats::not_utf8), true};
  return type_doubt{fmt::format(
      "column {} is sorted as text, {}; say {} to confirm, or else {}", name,
      mixed_dates ? "because its dates are spelled in several ways"
                  : fmt::format("since cells such as {} are neither numbers nor dates",
                                base::quote(*std::ranges::find_if_not(cells, is_number))),
      column.flag("text"), column.flag(shared ? "number" : "date=FORMAT"))};
}

}  // namespace

wanted_column parse_wanted(const std::string& text, const std::vector<std::string>& names) {
  constexpr std::string_view with_format = ":date=";
  wanted_column wanted{text};
  const auto is_name = [&](const std::string& name) {
    return formats::same_letters(name, wanted.name);
  };
  while (std::ranges::none_of(names, is_name)) {
    std::size_t colon = wanted.name.rfind(':');
    const std::string word = colon == text.npos ? "" : wanted.name.substr(colon + 1);
    if ((word == "asc" || word == "desc") && !wanted.descending.has_value()) {
      wanted.descending = word == "desc";
    } else if (!wanted.type && (word == "number" || word == "text" || word == "date")) {
      wanted.type = word == "number" ? cell_type::number
                    : word == "text" ? cell_type::text
                                     : cell_type::date;
    } else if (colon = wanted.name.rfind(with_format); !wanted.type && colon != text.npos) {
      wanted.type = cell_type::date;
      wanted.date_format = wanted.name.substr(colon + with_format.size());
    } else {
      break;
    }
    wanted.name.resize(colon);
  }
  return wanted;
}

std::string_view key_column::number_in(std::string_view cell) const {
  if (cell.size() < prefix.size() + suffix.size() || !cell.starts_with(prefix) ||
      !cell.ends_with(suffix))
    return {};
  return cell.substr(prefix.size(), cell.size() - prefix.size() - suffix.size());
}

std::string key_column::flag(std::string_view ending) const {
  const std::string text = fmt::format("{}:{}", name, ending);
  const bool plain = text.find_first_of(" \t\"'$&();<>|*?#\\`") == std::string::npos;
  return "--by " + (plain ? text : base::quote(text));
}

bool is_number(std::string_view text) {
  key_words key;
  return !text.empty() && (append_number(text, {}, key) != reading::text ||
                           append_number(text, {.mark = ','}, key) == reading::number);
}

vote::vote(cells_view cells) {
  for (const std::string_view text : cells) {
    if (!formats::is_missing(text))
      ++(is_number(text) ? numbers : texts);
  }
}

std::optional<type_doubt> choose_type(key_column& column, const wanted_column& wanted,
                                      std::vector<std::string_view> cells,
                                      const formats::csv_dialect& dialect) {
  std::erase_if(cells, formats::is_missing);
  const vote kinds{cells};
  column.type =
      wanted.type.value_or(kinds.numbers >= kinds.texts ? cell_type::number : cell_type::text);
  column.only_dates = wanted.type == cell_type::date;
  if (column.type == cell_type::number) {
    if (kinds.numbers == 0 && share_text_around_numbers(cells))
      std::tie(column.prefix, column.suffix) = around_number(cells.front());
    column.style = style_of(column, cells, dialect);
    return std::nullopt;
  }
  column.date_format = wanted.date_format.value_or("");
  if (wanted.type == cell_type::text || wanted.date_format || cells.empty())
    return std::nullopt;
  const date_readings readings = find_date_formats(cells);
  if (!readings.best.empty() && (!readings.mixed || column.only_dates))
    return take_date_format(column, readings);
  if (!column.only_dates)
    return doubt_text(column, cells, readings.mixed);
  return type_doubt{
      fmt::format("{} is in no usual format for dates; give one for strptime, as in {}",
                  base::quote(cells.front()), column.flag("date=%d.%m.%Y")),
      true};
}

}  // namespace troupe::sort
