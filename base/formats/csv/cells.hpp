#pragma once

// What the text of a table's cell can stand for, numbers aside.

#include <cstddef>
#include <string_view>

#include "base/formats/csv/records.hpp"

namespace troupe::formats {

/// Whether the text is empty, or one of the words that programs write for a missing value.
bool is_missing(std::string_view text);

/// Whether the first cell with anything in it is a label that spreadsheets give to their sums.
bool is_totals(const csv_record& row);

/// The size of the UTF-8 character at the start of `text`, whose first byte is not ASCII, or 0.
std::size_t character_size(std::string_view text);

bool is_utf8(std::string_view text);

inline constexpr std::string_view not_utf8 =
    "is not UTF-8 text; name its encoding, as in --encoding windows-1252";

}  // namespace troupe::formats
