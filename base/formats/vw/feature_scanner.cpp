#include "base/formats/vw/feature_scanner.hpp"

#include "base/formats/bytes/scanning.hpp"
#include "base/formats/vw/batch_builder.hpp"
#include "base/system/avx2.hpp"

namespace troupe::formats {

#ifdef __x86_64__

namespace {

using avx2::ints;
using avx2::words;

/// Eight bytes of text in each lane.
struct octets {
  words low;
  words high;
};

/// A number in each lane that `is_valid` marks.
template <class Lanes>
struct checked {
  Lanes value;
  ints is_valid;
};

TROUPE_AVX2 inline std::uint64_t bits_of(__m256i low, __m256i high) {
  return static_cast<std::uint32_t>(_mm256_movemask_epi8(low)) |
         static_cast<std::uint64_t>(_mm256_movemask_epi8(high)) << 32;
}

TROUPE_AVX2 inline __m256i equal(__m256i bytes, char wanted) {
  return _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(wanted));
}

TROUPE_AVX2 inline __m256i blanks_in(__m256i bytes) {
  return equal(bytes, ' ') | equal(bytes, '\t');
}

TROUPE_AVX2 inline __m256i stops_in(__m256i bytes) {
  const __m256i low = _mm256_cmpeq_epi8(_mm256_min_epu8(bytes, _mm256_set1_epi8(' ')), bytes);
  return (low & ~blanks_in(bytes)) | equal(bytes, '|');
}

/// Writes in eights, which spares a branch that would often be wrong.
TROUPE_AVX2 inline std::uint32_t* list_bits(std::uint64_t bits, std::uint32_t first,
                                            std::uint32_t* out) {
  std::uint32_t* const end = out + _mm_popcnt_u64(bits);
  for (; out < end; out += 8) {
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i, bits &= bits - 1)
      out[i] = first + static_cast<std::uint32_t>(_tzcnt_u64(bits));
  }
  return end;
}

TROUPE_AVX2 inline octets load_octets(const char* text, ints places) {
  const auto at = [&](int lane) {
    return load<long long>(text + static_cast<unsigned>(places[lane]));
  };
  const auto a = words(__m256i{at(0), at(1), at(4), at(5)});
  const auto b = words(__m256i{at(2), at(3), at(6), at(7)});
  return {__builtin_shufflevector(a, b, 0, 2, 8, 10, 4, 6, 12, 14),
          __builtin_shufflevector(a, b, 1, 3, 9, 11, 5, 7, 13, 15)};
}

TROUPE_AVX2 inline ints four_digits(words digits) {
  const __m256i pairs = _mm256_maddubs_epi16(__m256i(digits), _mm256_set1_epi16(0x010a));
  return ints(_mm256_madd_epi16(pairs, _mm256_set1_epi32(0x00010064)));
}

/// The number that the first `size` bytes spell, if they are at most eight digits.
TROUPE_AVX2 inline checked<ints> read_digits(octets text, ints size) {
  using avx2::shift_left;
  const words low = text.low ^ 0x30303030U;
  const ints shift = 64 - 8 * size;
  const words first = shift_left(low, shift);
  const words last = shift_left(text.high ^ 0x30303030U, shift) |
                     avx2::shift_right(low, 32 - shift) | shift_left(low, shift - 32);
  const words others = ((first + 0x76767676U) | first | (last + 0x76767676U) | last) & 0x80808080U;
  return {four_digits(first) * 10000 + four_digits(last), (others == 0) & (words(size) <= 8)};
}

TROUPE_AVX2 inline words rotate(words x, int by) {
  return (x << by) | (x >> (32 - by));
}

/// One round of `murmur3`, for names that have this many bytes left.
TROUPE_AVX2 inline words mix(words hash, words word, ints left) {
  word &= ~avx2::shift_left(~words{}, 8 * (left > 0 ? left : ints{}));
  hash ^= rotate(word * 0xcc9e2d51U, 15) * 0x1b873593U;
  return left >= 4 ? rotate(hash, 13) * 5 + 0xe6546b64U : hash;
}

/// As `hash_name`, but for empty names and those that start with more than eight digits.
TROUPE_AVX2 inline checked<words> hash_names(const char* text, ints start, ints size,
                                             std::uint32_t seed) {
  octets next = load_octets(text, start);
  const checked<ints> number = read_digits(next, size < 8 ? size : ints{} + 8);
  const ints is_valid = (size > 0) & ~(number.is_valid & (size > 8));
  if (!avx2::any(~number.is_valid))
    return {words(number.value) + seed, is_valid};
  words hash = words{} + seed;
  for (ints left = size;; left -= 8) {
    hash = mix(mix(hash, next.low, left), next.high, left - 4);
    if (!avx2::any(left > 8))
      break;
    start += (left > 8) & 8;
    next = load_octets(text, start);
  }
  hash ^= words(size);
  hash = (hash ^ (hash >> 16)) * 0x85ebca6bU;
  hash = (hash ^ (hash >> 13)) * 0xc2b2ae35U;
  return {number.is_valid ? words(number.value) + seed : hash ^ (hash >> 16), is_valid};
}

/// The place of the first point among the bytes, or 8.
TROUPE_AVX2 inline ints find_point(octets text) {
  const auto low = words(equal(__m256i(text.low), '.'));
  const auto high = words(equal(__m256i(text.high), '.'));
  const words before =
      ((low - 1) & ~low & 0x01010101U) + ((high - 1) & ~high & words(low == 0) & 0x01010101U);
  return ints((before * 0x01010101U) >> 24);
}

/// Exact, for exponents from 0 to 8.
TROUPE_AVX2 inline avx2::doubles power_of_ten(ints exponents) {
  const ints powers{100000000, 10, 100, 1000, 10000, 100000, 1000000, 10000000};
  const auto found = ints(_mm256_permutevar8x32_epi32(__m256i(powers), __m256i(exponents)));
  return avx2::to_doubles(exponents == 0 ? ints{} + 1 : found);
}

/// As `scan_number`, for the form `[-]DIGITS[.DIGITS][e-DD]` with few digits.
TROUPE_AVX2 inline checked<avx2::floats> read_numbers(const char* text, ints start, ints end) {
  octets head = load_octets(text, start);
  const ints is_negative = (head.low & 0xff) == '-';
  head.low ^= words(is_negative & ('-' ^ '0'));
  const words sign = words(is_negative) << 31;
  if (const checked<ints> whole = read_digits(head, end - start); !avx2::any(~whole.is_valid)) {
    const auto magnitude = __builtin_convertvector(whole.value, avx2::floats);
    return {avx2::floats(words(magnitude) | sign), whole.is_valid};
  }

  const words tail = load_octets(text, end - start > 4 ? end - 4 : start).low;
  const ints has_exponent = (end - start > 4) & (((tail | 0x20) & 0xffff) == ('-' << 8 | 'e'));
  const checked<ints> exponent = read_digits({tail >> 16, words{}}, has_exponent & 2);
  end -= has_exponent & 4;
  const ints point = find_point(head);
  const ints has_point = (point < 8) & (start + point < end);
  const checked<ints> whole = read_digits(head, has_point ? point : end - start);
  const ints first_decimal = has_point ? start + point + 1 : end;
  const ints decimals = end - first_decimal;
  const checked<ints> fraction = read_digits(load_octets(text, first_decimal), decimals);

  // All operands are exact, and `scan_number` says when their quotient is rounded wrongly.
  const avx2::doubles shift = power_of_ten(decimals);
  const avx2::doubles scale = power_of_ten(exponent.value);
  const avx2::doubles wholes = avx2::to_doubles(whole.value);
  const avx2::doubles fractions = avx2::to_doubles(fraction.value);
  const __m256d low = (wholes.low * shift.low + fractions.low) / (shift.low * scale.low);
  const __m256d high = (wholes.high * shift.high + fractions.high) / (shift.high * scale.high);
  const words ends = __builtin_shufflevector(words(low), words(high), 0, 2, 4, 6, 8, 10, 12, 14);
  const __m256 magnitude = _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
  return {avx2::floats(words(magnitude) | sign), whole.is_valid & fraction.is_valid &
                                                     exponent.is_valid & (exponent.value <= 8) &
                                                     ((ends & 0x1fffffffU) != 0x10000000U)};
}

}  // namespace

bool feature_scanner::is_available() {
  return avx2::is_available();
}

TROUPE_AVX2 std::size_t feature_scanner::split(const char* text, const char* limit) {
  std::uint32_t* word_end = word_ends_.data() + 1;
  std::uint32_t* name_end = name_ends_.data() + 1;
  bool is_in_name = true;
  for (const char* at = text + 1; word_end + 64 <= word_ends_.data() + capacity; at += 64) {
    const auto low = avx2::load<__m256i>(at);
    const auto high = avx2::load<__m256i>(at + 32);
    const std::uint64_t stops = bits_of(stops_in(low), stops_in(high)) |
                                (limit - at < 64 ? std::uint64_t{1} << (limit - at) : 0);
    const std::uint64_t stop = stops & -stops;
    const std::uint64_t blanks = bits_of(blanks_in(low), blanks_in(high)) & (stop - 1);
    const std::uint64_t colons = bits_of(equal(low, ':'), equal(high, ':')) & (stop - 1);
    const std::uint64_t marks = blanks | colons | stop;
    // The carry runs from a word's first byte to its first mark.
    const std::uint64_t after_names = ~marks + (blanks << 1 | (is_in_name ? 1 : 0));
    is_in_name = after_names < ~marks || blanks >> 63 != 0;
    const auto place = static_cast<std::uint32_t>(at - text);
    word_end = list_bits(blanks | stop, place, word_end);
    name_end = list_bits(after_names & marks, place, name_end);
    if (stop != 0) {
      const char* const last = text + word_end[-1];
      word_end -= (last != limit && *last != '|') || word_end[-2] + 1 == word_end[-1] ? 1 : 0;
      break;
    }
  }
  return static_cast<std::size_t>(word_end - word_ends_.data() - 1);
}

TROUPE_AVX2 std::size_t feature_scanner::scan(const char* text, const char* limit,
                                              std::uint32_t seed, std::uint32_t* ids,
                                              float* values) {
  const std::size_t count = split(text, limit);
  ints missed{};
  for (std::size_t first = 0; first < count; first += 8) {
    const ints is_used = ints{0, 1, 2, 3, 4, 5, 6, 7} < static_cast<int>(count - first);
    const ints start = (avx2::load<ints>(&word_ends_[first]) + 1) & is_used;
    const ints name_end = avx2::load<ints>(&name_ends_[first + 1]) & is_used;
    const ints end = avx2::load<ints>(&word_ends_[first + 1]) & is_used;
    const checked<words> id = hash_names(text, start, name_end - start, seed);
    avx2::floats value = avx2::floats{} + 1;
    if (const ints has_number = name_end != end; avx2::any(has_number)) {
      const auto [number, is_valid] = read_numbers(text, name_end - has_number, end);
      const ints is_usual = is_valid & (number <= safe_to_cube) & (number >= -safe_to_cube);
      value = has_number ? avx2::floats(ints(number) & is_usual) : value;
    }
    value = avx2::floats(ints(value) & id.is_valid);
    missed |= (value == 0) & is_used;
    avx2::store(ids + first, id.value);
    avx2::store(values + first, value);
  }
  has_read_all_ = !avx2::any(missed);
  return count;
}

#else

bool feature_scanner::is_available() {
  return false;
}

std::size_t feature_scanner::scan(const char*, const char*, std::uint32_t, std::uint32_t*, float*) {
  return 0;
}

#endif

}  // namespace troupe::formats
