#pragma once

// Dates and clock times in a table's cells. A format is one for strptime, and may be followed in
// the cell by a clock time, with a fraction, AM or PM, and a zone. The empty format is a clock time
// alone.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::sort {

/// In UTC, which is also assumed where the cell names no zone.
struct moment {
  std::int64_t seconds = 0;
  std::uint32_t nanoseconds = 0;
};

std::optional<moment> read_moment(std::string_view cell, const std::string& format);

/// How the ordinary formats fit some cells.
struct date_readings {
  std::vector<std::string> best;  ///< Those that read the most cells, if that is over half of them.
  bool mixed = false;             ///< Some cell needs another format than the first of these.
};

date_readings find_date_formats(std::span<const std::string_view> cells);

}  // namespace troupe::sort
