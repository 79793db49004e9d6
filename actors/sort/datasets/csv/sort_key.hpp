#pragma once

// A row's key is a list of 64-bit words that compare like the rows. Each cell adds words that show
// where they end, so no key is the start of another, and two keys with equal words so far either
// both go on or both stop. Most numbers and short texts take one word.

#include <cstdint>
#include <string_view>
#include <vector>

#include "actors/sort/datasets/csv/dates.hpp"

namespace troupe::sort {

using key_words = std::vector<std::uint64_t>;

/// The one word of an empty cell, in both directions. No other cell starts with it, even with its
/// words inverted for descending order.
inline constexpr std::uint64_t empty_cell = ~std::uint64_t{0};

/// Comes before the text of a cell that should be a date and is none, to put it after all dates.
inline constexpr std::uint64_t odd_cell = empty_cell - 1;

void append_moment(moment when, key_words& key);

/// `text` must not be empty. Its order is that of unsigned bytes, a prefix first.
void append_text(std::string_view text, key_words& key);

/// Reads a number as C spells it, but with `mark` for the decimal point, or `inf` or `nan`. The
/// order is exact for any number of digits. Returns false, and adds nothing, for other text.
bool append_plain_number(std::string_view text, char mark, key_words& key);

/// A quick way for the commonest numbers: at most 7 digits before the mark and 8 after it. Gives
/// their one word, or `empty_cell` for anything else. It may read 16 bytes past the text.
std::uint64_t short_number(std::string_view text, char mark);

enum class reading { number, text, ambiguous };

/// How the numbers of a column are spelled.
struct number_style {
  char mark = 0;      ///< The decimal mark, or 0 if it is unknown.
  char likely = '.';  ///< The mark that needs no proof in a number without other signs, or 0.

  [[nodiscard]] char plain_mark() const { return mark != 0 ? mark : likely; }
};

/// Reads a cell without padding, as programs or spreadsheets spell numbers.
reading append_number(std::string_view text, number_style style, key_words& key);

}  // namespace troupe::sort
