#pragma once

// Vectors of eight lanes, for kernels that are chosen at run time. Highway would do, but loading it
// takes a good part of a short job's time.

#ifdef __x86_64__

#include <cstdint>
#include <cstring>

#include <immintrin.h>

/// Marks a function that may run only if `avx2::is_available()`.
#define TROUPE_AVX2 [[gnu::target("avx2,bmi,bmi2,popcnt")]]

namespace troupe::avx2 {

inline bool is_available() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
}

using floats [[gnu::vector_size(32)]] = float;
using words [[gnu::vector_size(32)]] = std::uint32_t;
using ints [[gnu::vector_size(32)]] = std::int32_t;  ///< Also a comparison's result: 0 or -1.

struct doubles {
  __m256d low;
  __m256d high;
};

template <class Lanes>
TROUPE_AVX2 inline Lanes load(const void* from) {
  Lanes lanes;
  std::memcpy(&lanes, from, sizeof lanes);
  return lanes;
}

template <class Lanes>
TROUPE_AVX2 inline void store(void* to, Lanes lanes) {
  std::memcpy(to, &lanes, sizeof lanes);
}

TROUPE_AVX2 inline unsigned bits_of(ints chosen) {
  return static_cast<unsigned>(_mm256_movemask_ps(__m256(chosen)));
}

TROUPE_AVX2 inline bool any(ints chosen) {
  return bits_of(chosen) != 0;
}

/// Unlike the operators, these two give 0 for a count outside 0 to 31.
TROUPE_AVX2 inline words shift_left(words x, ints by) {
  return words(_mm256_sllv_epi32(__m256i(x), __m256i(by)));
}

TROUPE_AVX2 inline words shift_right(words x, ints by) {
  return words(_mm256_srlv_epi32(__m256i(x), __m256i(by)));
}

TROUPE_AVX2 inline doubles to_doubles(ints x) {
  return {_mm256_cvtepi32_pd(_mm256_castsi256_si128(__m256i(x))),
          _mm256_cvtepi32_pd(_mm256_extracti128_si256(__m256i(x), 1))};
}

}  // namespace troupe::avx2

#endif
