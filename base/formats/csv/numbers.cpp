#include "base/formats/csv/numbers.hpp"

#include <algorithm>
#include <initializer_list>

namespace troupe::formats {

namespace {

using spellings = std::initializer_list<std::string_view>;

const spellings currencies{"$", "€", "£", "¥", "₹"};
const spellings spaces{" ", "\u00a0", "\u202f", "\u2009"};
const spellings apostrophes{"'", "\u2019"};
const spellings minuses{"-", "\u2212", "\u2013"};

/// Takes one of `choices` off the front of `rest`.
bool take(std::string_view& rest, spellings choices) {
  for (const std::string_view choice : choices) {
    if (rest.starts_with(choice)) {
      rest.remove_prefix(choice.size());
      return true;
    }
  }
  return false;
}

std::size_t take_digits(std::string_view& rest, std::string& plain) {
  const auto end = std::ranges::find_if(rest, [](char c) { return c < '0' || c > '9'; });
  const auto count = static_cast<std::size_t>(end - rest.begin());
  plain.append(rest, 0, count);
  rest.remove_prefix(count);
  return count;
}

/// The digits before the decimal mark. A separator is taken only with three digits after it.
std::size_t take_whole_part(std::string_view& rest, char thousands, std::string& plain) {
  const bool leading_zero = rest.starts_with('0');
  const std::size_t leading = take_digits(rest, plain);
  while (leading >= 1 && leading <= 3 && !leading_zero) {
    std::string_view after = rest;
    std::string group;
    if (!(take(after, {{&thousands, 1}}) || take(after, spaces) || take(after, apostrophes)) ||
        take_digits(after, group) != 3)
      break;
    plain += group;
    rest = after;
  }
  return leading;
}

}  // namespace

bool respell_number(std::string_view cell, char decimal, std::string& plain) {
  plain.clear();
  bool negative = cell.starts_with('(') && cell.ends_with(')');
  std::string_view rest = negative ? cell.substr(1, cell.size() - 2) : cell;
  const auto take_sign = [&] {
    if (!negative && !take(rest, {"+"}))
      negative = take(rest, minuses);
  };
  take_sign();
  if (take(rest, currencies)) {
    take(rest, spaces);
    take_sign();
  }
  if (negative)
    plain += '-';
  std::size_t digits = take_whole_part(rest, other_mark(decimal), plain);
  if (take(rest, {{&decimal, 1}})) {
    plain += '.';
    digits += take_digits(rest, plain);
  }
  if (digits == 0)
    return false;
  if (take(rest, {"e", "E"})) {
    plain += !take(rest, {"+"}) && take(rest, minuses) ? "e-" : "e";
    return take_digits(rest, plain) > 0 && rest.empty();
  }
  take(rest, spaces);
  if (take(rest, {"%"}))
    plain += "e-2";
  else
    take(rest, currencies);
  if (!negative && take(rest, minuses))
    plain.insert(0, 1, '-');
  return rest.empty();
}

bool spells_number(std::string_view cell) {
  std::string plain;
  return respell_number(cell, '.', plain) || respell_number(cell, ',', plain);
}

char proven_mark(std::string_view cell) {
  if (cell.find_first_of(".,") == std::string_view::npos)
    return 0;
  std::string plain;
  const bool point = respell_number(cell, '.', plain);
  if (point == respell_number(cell, ',', plain))
    return 0;
  // Groups alone prove nothing: 192.168.100.200 is an address, and "1." may be a rank.
  const char mark = point ? '.' : ',';
  return cell.find(mark) < cell.size() - 1 ? mark : '\0';
}

}  // namespace troupe::formats
