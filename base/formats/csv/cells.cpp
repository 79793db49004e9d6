#include "base/formats/csv/cells.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "base/formats/csv/dialect.hpp"

namespace troupe::formats {

namespace {

bool is_one_of(std::string_view text, const auto& words) {
  return std::ranges::any_of(words,
                             [&](std::string_view word) { return same_letters(text, word); });
}

}  // namespace

bool is_missing(std::string_view text) {
  static constexpr auto words = std::to_array<std::string_view>(
      {"", "na", "n/a", "#n/a", "nan", "-nan", "+nan", "nat", "null", "none", "-", "?", "\\n"});
  return text.size() <= 4 && is_one_of(text, words);
}

bool is_totals(const csv_record& row) {
  static constexpr std::array labels{"total",  "totals",       "grand total", "sum",
                                     "summe",  "gesamt",       "totaal",      "gesamtergebnis",
                                     "totale", "total général"};
  if (row.filled() < 2)
    return false;
  const std::string_view text = std::ranges::find_if(row.cells, [](const csv_cell& cell) {
                                  return !cell.text.empty();
                                })->text;
  return is_one_of(text.substr(0, text.find_last_not_of(": ") + 1), labels);
}

std::size_t character_size(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  const bool valid =
      lead >= 0xc2 && lead <= 0xf4 && size <= text.size() &&
      std::ranges::all_of(text.substr(1, size - 1), [](char c) { return (c & 0xc0) == 0x80; });
  return valid ? size : 0;
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const std::size_t size = (text.front() & 0x80) == 0 ? 1 : character_size(text);
    if (size == 0)
      return false;
    text.remove_prefix(size);
  }
  return true;
}

}  // namespace troupe::formats
