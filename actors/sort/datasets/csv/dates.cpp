#include "actors/sort/datasets/csv/dates.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <clocale>
#include <cstring>
#include <ctime>

#include "base/formats/bytes/scanning.hpp"

namespace troupe::sort {

namespace {

constexpr std::array ordinary_formats{
    "%Y-%m-%d", "%Y/%m/%d",  "%Y.%m.%d", "%Y%m%d",       "%Y-%m",         "%d/%m/%Y", "%m/%d/%Y",
    "%d-%m-%Y", "%m-%d-%Y",  "%d.%m.%Y", "%d/%m/%y",     "%m/%d/%y",      "%d-%m-%y", "%m-%d-%y",
    "%d.%m.%y", "%m/%Y",     "%d %b %Y", "%d-%b-%Y",     "%d-%b-%y",      "%d/%b/%Y", "%b %d %Y",
    "%b %Y",    "%b %d, %Y", "%b-%y",    "%a, %d %b %Y", "%a, %b %d, %Y", ""};

constexpr std::size_t longest_date = 79;

/// Moves `at` past what the format reads, if it fits. Names of months are English in any locale.
bool take(const char*& at, const char* format, std::tm& parts) {
  static locale_t const plain = newlocale(LC_ALL_MASK, "C", nullptr);
  std::tm read = parts;
  const char* const end = strptime_l(at, format, &read, plain);
  if (end == nullptr)
    return false;
  at = end;
  parts = read;
  return true;
}

bool take_clock(const char*& at, std::tm& parts) {
  const char* clock = at + std::strspn(at, " ,T:");
  if (!take(clock, "%H:%M", parts))
    return false;
  take(clock, ":%S", parts);
  at = clock;
  return true;
}

std::uint32_t take_nanoseconds(const char*& at) {
  if ((*at != '.' && *at != ',') || !formats::is_digit(at[1]))
    return 0;
  std::uint32_t nanoseconds = 0;
  for (std::uint32_t unit = 100'000'000; formats::is_digit(*++at); unit /= 10)
    nanoseconds += unit * static_cast<std::uint32_t>(*at - '0');
  return nanoseconds;
}

void take_half_and_zone(const char*& at, std::tm& parts) {
  at += std::strspn(at, " ");
  at += std::string_view{at}.starts_with("\u202f") ? 3 : 0;
  const bool afternoon = strncasecmp(at, "pm", 2) == 0;
  if ((afternoon || strncasecmp(at, "am", 2) == 0) && parts.tm_hour <= 12) {
    parts.tm_hour = parts.tm_hour % 12 + (afternoon ? 12 : 0);
    at += 2;
  }
  if (*at != '\0' && !take(at, " UTC", parts))
    take(at, " GMT", parts);
  if (*at != '\0')
    take(at, " %z", parts);
}

/// A format that was not asked for must not take a version such as 1.2.10 for a date.
bool fits(std::string_view cell, const std::string& format) {
  return (format != "%d.%m.%y" || cell.size() >= 8) && read_moment(cell, format);
}

}  // namespace

std::optional<moment> read_moment(std::string_view cell, const std::string& format) {
  if (cell.size() > longest_date)
    return std::nullopt;
  std::array<char, longest_date + 1> text;
  text[cell.copy(text.data(), longest_date)] = '\0';
  const char* at = text.data();
  std::tm parts{.tm_mday = 1, .tm_year = 100};  // A leap year, for formats without one.
  if (!take(at, format.c_str(), parts))
    return std::nullopt;
  moment read;
  if (*at != '\0' && (take_clock(at, parts) || format.ends_with("%S") || format.ends_with("%T"))) {
    read.nanoseconds = take_nanoseconds(at);
    take_half_and_zone(at, parts);
  }
  const int year = parts.tm_year + 1900;
  const auto day = std::chrono::year{year} / (parts.tm_mon + 1) / parts.tm_mday;
  // strptime's %Y also takes two digits, and so would make 24 a year of antiquity.
  if (at != text.data() + cell.size() || year < 1000 || !day.ok())
    return std::nullopt;
  const std::int64_t hours =
      24 * std::chrono::sys_days{day}.time_since_epoch().count() + parts.tm_hour;
  read.seconds = (60 * hours + parts.tm_min) * 60 + parts.tm_sec - parts.tm_gmtoff;
  return read;
}

date_readings find_date_formats(std::span<const std::string_view> cells) {
  date_readings found;
  std::ptrdiff_t most = std::ssize(cells) / 2 + 1;
  for (const std::string format : ordinary_formats) {
    const std::ptrdiff_t count =
        std::ranges::count_if(cells, [&](std::string_view cell) { return fits(cell, format); });
    if (count > most)
      found.best.clear();
    if (count >= most)
      found.best.push_back(format);
    most = std::max(most, count);
  }
  found.mixed = !found.best.empty() && std::ranges::any_of(cells, [&](std::string_view cell) {
    return !fits(cell, found.best.front()) &&
           std::ranges::any_of(ordinary_formats,
                               [&](const char* other) { return fits(cell, other); });
  });
  return found;
}

}  // namespace troupe::sort
