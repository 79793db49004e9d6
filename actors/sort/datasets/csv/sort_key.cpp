#include "actors/sort/datasets/csv/sort_key.hpp"

#include <array>
#include <bit>
#include <string>

#include "base/formats/bytes/scanning.hpp"
#include "base/formats/csv/dialect.hpp"
#include "base/formats/csv/numbers.hpp"

namespace troupe::sort {

namespace {

// A number's first word is `zero` plus or minus its magnitude: 12 bits of decimal exponent, 15
// digits, and a bit that says whether more follow. Later words have 18 digits and that bit.
constexpr std::uint64_t zero = std::uint64_t{1} << 63;
constexpr int exponent_shift = 51;
constexpr std::int64_t exponent_bias = 2048;
constexpr std::uint64_t infinity = std::uint64_t{4095} << exponent_shift;
constexpr std::size_t first_digits = 15;
constexpr std::size_t later_digits = 18;

constexpr auto powers = [] {
  std::array<std::uint64_t, later_digits + 1> table{1};
  for (std::size_t index = 1; index < table.size(); ++index)
    table[index] = table[index - 1] * 10;
  return table;
}();

std::uint64_t digit(char c) {
  return static_cast<std::uint64_t>(c - '0');
}

/// Takes a sign, if there is one, and returns whether it is a minus.
bool take_sign(std::string_view& rest) {
  const bool negative = rest.starts_with('-');
  rest.remove_prefix(negative || rest.starts_with('+') ? 1 : 0);
  return negative;
}

/// `value` wraps around if there are more than 19.
std::string_view take_digits(std::string_view& rest, std::uint64_t& value) {
  std::size_t count = 0;
  for (; count < rest.size() && formats::is_digit(rest[count]); ++count)
    value = value * 10 + digit(rest[count]);
  const std::string_view digits = rest.substr(0, count);
  rest.remove_prefix(count);
  return digits;
}

void drop_leading_zeros(std::string_view& digits) {
  while (digits.starts_with('0'))
    digits.remove_prefix(1);
}

bool read_exponent(std::string_view rest, std::int64_t& exponent) {
  if ((rest.front() | 0x20) != 'e')
    return false;
  rest.remove_prefix(1);
  const bool negative = take_sign(rest);
  std::uint64_t value = 0;
  const std::size_t count = take_digits(rest, value).size();
  if (count == 0 || count > 9 || !rest.empty())
    return false;
  exponent = negative ? -static_cast<std::int64_t>(value) : static_cast<std::int64_t>(value);
  return true;
}

bool append_special(std::string_view word, bool negative, key_words& key) {
  if (formats::same_letters(word, "nan"))
    key.push_back(zero + infinity + 1);
  else if (formats::same_letters(word, "inf") || formats::same_letters(word, "infinity"))
    key.push_back(negative ? zero - infinity : zero + infinity);
  else
    return false;
  return true;
}

void append_long(std::string_view whole, std::string_view fraction, std::uint64_t scale,
                 bool negative, key_words& key) {
  const auto digit_at = [&](std::size_t place) {
    return digit(place < whole.size() ? whole[place] : fraction[place - whole.size()]);
  };
  std::size_t count = whole.size() + fraction.size();
  while (digit_at(count - 1) == 0)
    --count;
  std::size_t place = 0;
  const auto next_word = [&](std::size_t digits) {
    std::uint64_t value = 0;
    for (; digits > 0 && place < count; --digits)
      value = value * 10 + digit_at(place++);
    return value * powers[digits] * 2 + (place < count ? 1 : 0);
  };
  const std::uint64_t magnitude = scale | next_word(first_digits);
  key.push_back(negative ? zero - magnitude : zero + magnitude);
  while (place < count)
    key.push_back(negative ? ~next_word(later_digits) : next_word(later_digits));
}

bool append_respelled(std::string_view text, char mark, key_words& key) {
  std::string plain;
  return formats::respell_number(text, mark, plain) && append_plain_number(plain, '.', key);
}

}  // namespace

void append_moment(moment when, key_words& key) {
  const bool more = when.nanoseconds != 0;
  key.push_back(zero + 2 * static_cast<std::uint64_t>(when.seconds) + (more ? 1 : 0));
  if (more)
    key.push_back(when.nanoseconds);
}

void append_text(std::string_view text, key_words& key) {
  // Seven bytes, and then their count, or 8 if more follow.
  for (; text.size() > 7; text.remove_prefix(7)) {
    const std::uint64_t bytes = __builtin_bswap64(formats::load<std::uint64_t>(&text.front()));
    key.push_back((bytes & ~std::uint64_t{0xff}) | 8);
  }
  std::uint64_t word = text.size();
  for (std::size_t place = 0; place < text.size(); ++place)
    word |= std::uint64_t{static_cast<unsigned char>(text[place])} << (56 - 8 * place);
  key.push_back(word);
}

bool append_plain_number(std::string_view text, char mark, key_words& key) {
  std::string_view rest = text;
  const bool negative = take_sign(rest);
  const std::string_view without_sign = rest;
  std::uint64_t value = 0;
  std::string_view whole = take_digits(rest, value);
  std::string_view fraction;
  if (rest.starts_with(mark)) {
    rest.remove_prefix(1);
    fraction = take_digits(rest, value);
  }
  if (whole.empty() && fraction.empty())
    return append_special(without_sign, negative, key);
  std::int64_t exponent = 0;
  if (!rest.empty() && !read_exponent(rest, exponent))
    return false;

  drop_leading_zeros(whole);
  exponent += exponent_bias - std::ssize(fraction);
  if (whole.empty())
    drop_leading_zeros(fraction);
  const std::size_t count = whole.size() + fraction.size();
  if (count == 0) {
    key.push_back(zero);
    return true;
  }
  exponent += static_cast<std::int64_t>(count);
  if (exponent < 1 || exponent >= 2 * exponent_bias - 1)
    return false;
  const std::uint64_t scale = static_cast<std::uint64_t>(exponent) << exponent_shift;
  if (count > first_digits) {
    append_long(whole, fraction, scale, negative, key);
    return true;
  }
  const std::uint64_t magnitude = scale | value * powers[first_digits - count] * 2;
  key.push_back(negative ? zero - magnitude : zero + magnitude);
  return true;
}

std::uint64_t short_number(std::string_view text, char mark) {
  // Signs and lengths vary at random, so neither gets a branch.
  const std::uint64_t negative = text.front() == '-' ? 1 : 0;
  const char* at = &text.front() + negative;
  const formats::digit_run whole{at};
  at += whole.size();
  std::uint64_t value = whole.value();
  std::size_t decimals = 0;
  if (*at == mark) {
    const formats::digit_run fraction{at + 1};
    decimals = fraction.size();
    at += 1 + decimals;
    value = value * powers[decimals] + fraction.value();
  }
  if (at != &text.back() + 1 || whole.size() == 0 || whole.size() == 8)
    return empty_cell;
  // 1233 / 4096 is just below the logarithm of 2.
  std::size_t count = static_cast<std::size_t>(std::bit_width(value)) * 1233 >> 12;
  count += value >= powers[count] ? 1U : 0U;
  const std::uint64_t scale = (exponent_bias + count - decimals) << exponent_shift;
  const std::uint64_t magnitude = value == 0 ? 0 : scale | value * powers[first_digits - count] * 2;
  return zero + (magnitude ^ -negative) + negative;
}

reading append_number(std::string_view text, number_style style, key_words& key) {
  if (append_plain_number(text, style.plain_mark(), key))
    return reading::number;
  if (style.mark != 0)
    return append_respelled(text, style.mark, key) ? reading::number : reading::text;
  key_words with_point;
  key_words with_comma;
  append_respelled(text, '.', with_point);
  append_respelled(text, ',', with_comma);
  if (!with_point.empty() && !with_comma.empty() && with_point != with_comma)
    return reading::ambiguous;
  // Points alone, as in 192.168.100.200, do not make a number.
  const key_words& found =
      !with_point.empty() || formats::proven_mark(text) == 0 ? with_point : with_comma;
  key.insert(key.end(), found.begin(), found.end());
  return found.empty() ? reading::text : reading::number;
}

}  // namespace troupe::sort
