#include "base/core/messages.hpp"

#include <cctype>
#include <cmath>
#include <numeric>

namespace troupe::base {

namespace {

bool alike(char a, char b) {
  const auto fold = [](char c) {
    return c == '-' ? '_' : std::tolower(static_cast<unsigned char>(c));
  };
  return fold(a) == fold(b);
}

/// Insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> above(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(above);
    above.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = above[j - 1] + (alike(a[i - 1], b[j - 1]) ? 0 : 1);
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, replaced});
      if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
        row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string nearest(std::string_view unknown, const std::vector<std::string>& valid) {
  // Nobody types a longer name, and comparing two takes the product of their lengths.
  constexpr std::size_t longest_name = 200;
  std::string best;
  if (unknown.size() > longest_name)
    return best;
  // In half edits, so that a name which contains the word ranks between one edit and two.
  std::size_t best_distance = 2 * std::max<std::size_t>(1, unknown.size() / 3) + 2;
  for (const std::string& name : valid) {
    std::size_t distance = 2 * edit_distance(unknown, name);
    if (unknown.size() >= 4 && name.find(unknown) != std::string::npos)
      distance = std::min<std::size_t>(distance, 3);
    if (distance < best_distance) {
      best = name;
      best_distance = distance;
    }
  }
  return best;
}

std::string suggest(std::string_view unknown, const std::vector<std::string>& valid) {
  if (valid.empty())
    return "; there is none to choose from";
  if (const std::string name = nearest(unknown, valid); !name.empty())
    return fmt::format("; did you mean '{}'?", name);
  // The names may be the user's own, such as those of a farm's commands.
  return "; the choices are " + list_some(valid, 100);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 60;
  std::string result = "'";
  std::size_t shown = std::min(text.size(), longest);
  // Half a UTF-8 character would make the message invalid text.
  while (shown < text.size() && shown + 3 > longest && (text[shown] & 0xc0) == 0x80)
    --shown;
  for (const char c : text.substr(0, shown)) {
    if (static_cast<unsigned char>(c) < ' ' || c == 0x7f)
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    else
      result += c;
  }
  return result + (text.size() > longest ? "...'" : "'");
}

std::optional<std::uint64_t> parse_bytes(std::string_view text) {
  double amount = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), amount);
  const std::string_view unit{end, text.data() + text.size()};
  if (problem != std::errc{} || unit.empty())
    return std::nullopt;
  const auto found = static_cast<char>(std::toupper(static_cast<unsigned char>(unit[0])));
  const std::size_t power = std::string_view{"KMGTPE"}.find(found);
  const std::string_view rest = unit.substr(1);
  if (power == std::string_view::npos || (!rest.empty() && rest != "B" && rest != "iB"))
    return std::nullopt;
  amount = std::ldexp(amount, 10 * static_cast<int>(power + 1));
  if (std::isnan(amount) || amount < 1 || amount >= 0x1p63)
    return std::nullopt;
  return static_cast<std::uint64_t>(amount);
}

}  // namespace troupe::base
