#pragma once

// Word-at-a-time pieces of a text parser. Each may read up to 16 bytes past the text it is given,
// which the padding of a `text_block` allows.

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include <fast_float/fast_float.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace troupe::formats {

static_assert(std::endian::native == std::endian::little);

template <class Word>
Word load(const char* at) {
  Word word;
  std::memcpy(&word, at, sizeof word);
  return word;
}

inline bool is_blank(char c) {
  return c == ' ' || c == '\t';
}

inline bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

/// The first space, control character, `:` or `|` from `at` on.
inline const char* find_delimiter_portable(const char* at) {
  while (static_cast<unsigned char>(*at) > ' ' && *at != ':' && *at != '|')
    ++at;
  return at;
}

inline const char* find_delimiter(const char* at) {
#ifdef __SSE2__
  for (;; at += 16) {
    const auto bytes = load<__m128i>(at);
    const __m128i low = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(' ')), bytes);
    const __m128i marks = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(':')),
                                       _mm_cmpeq_epi8(bytes, _mm_set1_epi8('|')));
    if (const auto found = static_cast<unsigned>(_mm_movemask_epi8(_mm_or_si128(low, marks))))
      return at + std::countr_zero(found);
  }
#else
  return find_delimiter_portable(at);
#endif
}

/// MurmurHash3 x86_32.
[[gnu::always_inline]] inline std::uint32_t murmur3(std::string_view text, std::uint32_t seed) {
  const auto scramble = [](std::uint32_t word) {
    return std::rotl(word * 0xcc9e2d51U, 15) * 0x1b873593U;
  };
  std::uint32_t hash = seed;
  const char* at = text.data();
  for (const char* tail = at + (text.size() & ~std::size_t{3}); at != tail; at += 4)
    hash = std::rotl(hash ^ scramble(load<std::uint32_t>(at)), 13) * 5 + 0xe6546b64U;
  // An empty tail scrambles to 0, so it needs no branch.
  hash ^= scramble(load<std::uint32_t>(at) & ((1U << (text.size() % 4 * 8)) - 1));
  hash ^= static_cast<std::uint32_t>(text.size());
  hash = (hash ^ (hash >> 16)) * 0x85ebca6bU;
  hash = (hash ^ (hash >> 13)) * 0xc2b2ae35U;
  return hash ^ (hash >> 16);
}

/// The digits, at most eight, at the start of some text.
class digit_run {
 public:
  [[gnu::always_inline]] explicit digit_run(const char* at)
      : digits_{load<std::uint64_t>(at) ^ 0x3030303030303030U} {
    // A carry between bytes starts only at a byte that is no digit, so the first one is exact.
    const std::uint64_t others = ((digits_ + 0x7676767676767676U) | digits_) & 0x8080808080808080U;
    size_ = static_cast<unsigned>(std::countr_zero(others)) / 8;
  }

  [[nodiscard]] unsigned size() const { return size_; }

  [[nodiscard, gnu::always_inline]] std::uint32_t value() const {
    // Two shifts, because one of 64 bits is undefined.
    const unsigned half = 32 - 4 * size_;
    std::uint64_t sum = digits_ << half << half;
    sum = ((sum * (10 * 0x100 + 1)) >> 8) & 0x00ff00ff00ff00ffU;
    sum = ((sum * (100 * 0x10000 + 1)) >> 16) & 0x0000ffff0000ffffU;
    return static_cast<std::uint32_t>((sum * (10000 * 0x100000000U + 1)) >> 32);
  }

 private:
  std::uint64_t digits_;
  unsigned size_;
};

/// Vowpal Wabbit's default hash: a name of digits alone is its own number.
[[gnu::always_inline]] inline std::uint32_t hash_name(std::string_view name, std::uint32_t seed) {
  const digit_run run{name.data()};  // NOLINT(bugprone-suspicious-stringview-data-usage)
  if (run.size() == name.size())
    return seed + run.value();
  if (run.size() == 8 && name.find_first_not_of("0123456789") == std::string_view::npos) {
    std::uint32_t number = 0;
    for (const char digit : name)
      number = number * 10 + static_cast<std::uint32_t>(digit - '0');
    return seed + number;
  }
  return murmur3(name, seed);
}

struct scanned_number {
  const char* end;  ///< The start, if there was no number.
  float value;
};

[[gnu::noinline]] inline scanned_number scan_any_number(const char* start, const char* limit) {
  const char* at = start + (start[0] == '+' && start[1] != '-' ? 1 : 0);
  float value = 0;
  const char* end = fast_float::from_chars(at, limit, value).ptr;
  return {end == at ? start : end, value};
}

/// The float nearest to the number at `start`. The byte at `limit` cannot be part of a number.
[[gnu::always_inline]] inline scanned_number scan_number(const char* start, const char* limit) {
  static constexpr std::array<double, 23> powers{1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                 1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  const bool negative = *start == '-';
  const char* at = start + (negative ? 1 : 0);
  const digit_run whole{at};
  if (whole.size() == 0 || whole.size() == 8)
    return scan_any_number(start, limit);
  const auto with_sign = [negative](float magnitude) {
    return std::bit_cast<float>(std::bit_cast<std::uint32_t>(magnitude) |
                                (static_cast<std::uint32_t>(negative) << 31));
  };
  at += whole.size();
  if (is_blank(*at))
    return {at, with_sign(static_cast<float>(whole.value()))};
  double number = whole.value();
  int decimals = 0;
  if (*at == '.') {
    const digit_run fraction{at + 1};
    at += 1 + fraction.size();
    number = number * powers[fraction.size()] + fraction.value();
    decimals = static_cast<int>(fraction.size());
  }
  if ((*at | 0x20) == 'e') {
    if (at[1] != '-' || !is_digit(at[2]) || !is_digit(at[3]))
      return scan_any_number(start, limit);
    decimals += (at[2] - '0') * 10 + (at[3] - '0');
    at += 4;
  }
  if (is_digit(*at) || decimals >= static_cast<int>(powers.size()))
    return scan_any_number(start, limit);
  // Both operands are exact, so the quotient is the nearest double. Rounding that to a float goes
  // wrong only if it lies exactly between two floats.
  number /= powers[static_cast<std::size_t>(decimals)];
  if ((std::bit_cast<std::uint64_t>(number) & 0x1fffffffU) == 0x10000000U)
    return scan_any_number(start, limit);
  return {at, with_sign(static_cast<float>(number))};
}

/// The number that all of `word` spells.
inline std::optional<float> to_number(std::string_view word) {
  const char* const limit = word.data() + word.size();
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage)
  const auto [end, value] = scan_number(word.data(), limit);
  if (word.empty() || end != limit)
    return std::nullopt;
  return value;
}

}  // namespace troupe::formats
