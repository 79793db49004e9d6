#include "actors/learn/model/weights.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <new>

#include <fmt/format.h>

#include <troupe/error.hpp>

#include "base/core/resources.hpp"
#include "base/system/avx2.hpp"
#include "base/system/pages.hpp"

namespace troupe::learn {

namespace {

// Four lanes and only correctly rounded operations, so that every processor gives the same bits.
using floats [[gnu::vector_size(16)]] = float;
using words [[gnu::vector_size(16)]] = std::uint32_t;
using quad = std::array<floats, 4>;

// Magnitudes and sums are kept above these, so that their inverse roots are finite.
constexpr float least_square = std::numeric_limits<float>::min();
constexpr float least_magnitude = 0x1p-63F;

template <class Vector>
Vector load(const void* from) {
  Vector lanes;
  std::memcpy(&lanes, from, sizeof lanes);
  return lanes;
}

floats larger(floats a, floats b) {
  return a > b ? a : b;
}

floats magnitudes(floats x) {
  return larger(std::bit_cast<floats>(std::bit_cast<words>(x) & 0x7fffffffU),
                floats{} + least_magnitude);
}

floats roots(floats x) {
#ifdef __SSE__
  return __builtin_ia32_sqrtps(x);
#else
  return floats{std::sqrt(x[0]), std::sqrt(x[1]), std::sqrt(x[2]), std::sqrt(x[3])};
#endif
}

template <class Mask>
bool any(Mask lanes) {
#ifdef __SSE__
  return __builtin_ia32_movmskps(std::bit_cast<floats>(lanes)) != 0;
#else
  return (lanes[0] | lanes[1] | lanes[2] | lanes[3]) != 0;
#endif
}

float total(floats lanes) {
  return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
}

bool has_duplicates(words at) {
  return any((at == __builtin_shufflevector(at, at, 1, 2, 3, 0)) |
             (at == __builtin_shufflevector(at, at, 2, 3, 0, 1)));
}

[[gnu::always_inline]] inline quad transpose(floats a, floats b, floats c, floats d) {
  const floats ab_low = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  const floats ab_high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
  const floats cd_low = __builtin_shufflevector(c, d, 0, 4, 1, 5);
  const floats cd_high = __builtin_shufflevector(c, d, 2, 6, 3, 7);
  return {__builtin_shufflevector(ab_low, cd_low, 0, 1, 4, 5),
          __builtin_shufflevector(ab_low, cd_low, 2, 3, 6, 7),
          __builtin_shufflevector(ab_high, cd_high, 0, 1, 4, 5),
          __builtin_shufflevector(ab_high, cd_high, 2, 3, 6, 7)};
}

/// `pow` with short cuts for the exponents of the usual settings.
float power(float base, float exponent) {
  if (exponent == -0.5F)
    return 1 / std::sqrt(base);
  return exponent == -1 ? 1 / base : std::pow(base, exponent);
}

/// `weights::adapt` for the default update. Its three widths give the same bits as four lanes
/// alone.
struct default_adapter {
  slot* table;
  std::uint32_t mask;
  float squared_gradient;
  float start;
  floats reaches{};
  floats norms{};
  float reach = 0;
  float norm = 0;

  [[gnu::always_inline]] void one(std::uint32_t id, float value) {
    slot& s = table[id & mask];
    const float x = std::max(std::abs(value), least_magnitude);
    s.gradients += squared_gradient * (x * x);
    if (x > s.scale) {
      s.weight *= s.scale / x;
      s.scale = x;
    }
    const float inverse = 1 / s.scale;
    s.rate = inverse / std::sqrt(s.gradients + start);
    reach += x * x * s.rate;
    norm += (x * inverse) * (x * inverse);
  }

  [[gnu::always_inline]] void four(const std::uint32_t* ids, const float* values) {
    if (has_duplicates(load<words>(ids) & mask)) [[unlikely]] {
      for (std::size_t lane = 0; lane < 4; ++lane)
        one(ids[lane], values[lane]);
      return;
    }
    slot* const a = &table[ids[0] & mask];
    slot* const b = &table[ids[1] & mask];
    slot* const c = &table[ids[2] & mask];
    slot* const d = &table[ids[3] & mask];
    auto [weight, gradients, scale, rate] =
        transpose(load<floats>(a), load<floats>(b), load<floats>(c), load<floats>(d));
    const floats x = magnitudes(load<floats>(values));
    gradients += squared_gradient * (x * x);
    const floats new_scale = larger(x, scale);
    const floats inverse = 1 / new_scale;
    weight = x > scale ? weight * (scale * inverse) : weight;
    rate = inverse / roots(gradients + start);
    reaches += x * x * rate;
    norms += (x * inverse) * (x * inverse);
    const quad rows = transpose(weight, gradients, new_scale, rate);
    *a = std::bit_cast<slot>(rows[0]);
    *b = std::bit_cast<slot>(rows[1]);
    *c = std::bit_cast<slot>(rows[2]);
    *d = std::bit_cast<slot>(rows[3]);
  }

  [[gnu::always_inline]] void finish(feature_span features, std::size_t i, rate_sums& sums) {
    for (; i + 4 <= features.size; i += 4)
      four(features.ids + i, features.values + i);
    for (; i < features.size; ++i)
      one(features.ids[i], features.values[i]);
    sums.reach += total(reaches) + reach;
    sums.norm += total(norms) + norm;
  }
};

#ifdef __x86_64__

using octet = std::array<avx2::floats, 4>;

TROUPE_AVX2 inline bool has_duplicates(avx2::words at) {
  return avx2::any((at == __builtin_shufflevector(at, at, 1, 2, 3, 4, 5, 6, 7, 0)) |
                   (at == __builtin_shufflevector(at, at, 2, 3, 4, 5, 6, 7, 0, 1)) |
                   (at == __builtin_shufflevector(at, at, 3, 4, 5, 6, 7, 0, 1, 2)) |
                   (at == __builtin_shufflevector(at, at, 4, 5, 6, 7, 0, 1, 2, 3)));
}

/// Each half by itself.
TROUPE_AVX2 inline octet transpose(__m256 a, __m256 b, __m256 c, __m256 d) {
  const __m256 ab_low = _mm256_unpacklo_ps(a, b);
  const __m256 ab_high = _mm256_unpackhi_ps(a, b);
  const __m256 cd_low = _mm256_unpacklo_ps(c, d);
  const __m256 cd_high = _mm256_unpackhi_ps(c, d);
  return {_mm256_shuffle_ps(ab_low, cd_low, 0x44), _mm256_shuffle_ps(ab_low, cd_low, 0xee),
          _mm256_shuffle_ps(ab_high, cd_high, 0x44), _mm256_shuffle_ps(ab_high, cd_high, 0xee)};
}

TROUPE_AVX2 inline floats add_halves(floats sums, __m256 more) {
  return sums + _mm256_castps256_ps128(more) + _mm256_extractf128_ps(more, 1);
}

TROUPE_AVX2 void adapt_in_eights(default_adapter own, feature_span features,
                                 std::span<const std::uint32_t>& expected, rate_sums& sums) {
  std::span<const std::uint32_t> ahead = expected;
  std::size_t i = 0;
  for (; i + 8 <= features.size; i += 8) {
    if (ahead.size() >= 8) {
#pragma GCC unroll 8
      for (std::size_t lane = 0; lane < 8; ++lane)
        __builtin_prefetch(&own.table[ahead[lane] & own.mask], 0, 3);
      ahead = ahead.subspan(8);
    }
    const std::uint32_t* const ids = features.ids + i;
    if (has_duplicates(avx2::load<avx2::words>(ids) & own.mask)) [[unlikely]] {
      for (std::size_t half = 0; half < 8; half += 4)
        own.four(ids + half, features.values + i + half);
      continue;
    }
    std::array<float*, 8> at{};
#pragma GCC unroll 8
    for (std::size_t lane = 0; lane < 8; ++lane)
      at[lane] = &own.table[ids[lane] & own.mask].weight;
    auto [weight, gradients, scale, rate] =
        transpose(_mm256_loadu2_m128(at[4], at[0]), _mm256_loadu2_m128(at[5], at[1]),
                  _mm256_loadu2_m128(at[6], at[2]), _mm256_loadu2_m128(at[7], at[3]));
    const auto magnitude = avx2::floats(avx2::load<avx2::words>(features.values + i) & 0x7fffffffU);
    const avx2::floats x = _mm256_max_ps(magnitude, _mm256_set1_ps(least_magnitude));
    gradients += own.squared_gradient * (x * x);
    const avx2::floats new_scale = _mm256_max_ps(x, scale);
    const avx2::floats inverse = 1 / new_scale;
    weight = x > scale ? weight * (scale * inverse) : weight;
    rate = inverse / _mm256_sqrt_ps(gradients + own.start);
    own.reaches = add_halves(own.reaches, x * x * rate);
    own.norms = add_halves(own.norms, (x * inverse) * (x * inverse));
    const octet rows = transpose(weight, gradients, new_scale, rate);
#pragma GCC unroll 4
    for (std::size_t lane = 0; lane < 4; ++lane)
      _mm256_storeu2_m128(at[lane + 4], at[lane], rows[lane]);
  }
  expected = ahead;
  own.finish(features, i, sums);
}

#endif

}  // namespace

weights::weights(const model_settings& chosen) : weights{chosen, std::uint64_t{1} << chosen.bits} {}

weights::weights(const model_settings& chosen, std::uint64_t slot_count)
    : count_{slot_count},
      mask_{static_cast<std::uint32_t>(std::bit_ceil(slot_count) - 1)},
      adaptive_{chosen.adaptive},
      normalized_{chosen.normalized},
      power_t_{static_cast<float>(chosen.power_t)},
      norm_power_{!adaptive_ && power_t_ == 0.5F ? -1 : power_t_ - 1},
      initial_t_{static_cast<float>(chosen.initial_t)} {
  const std::size_t bytes = sizeof(slot) * count_;
  try {
    slots_ = reinterpret_cast<slot*>(base::map_pages(bytes));
  } catch (const std::bad_alloc&) {
    throw base::machine_error{
        fmt::format("no memory for the {} MiB of weights that bit_precision {} needs", bytes >> 20,
                    chosen.bits)};
  }
}

weights::~weights() {
  base::unmap_pages(reinterpret_cast<std::byte*>(slots_), slots().size_bytes());
}

float weights::dot(feature_span features, const std::uint32_t* upcoming) const {
  const auto weight = [&](std::size_t i) {
    __builtin_prefetch(&slots_[upcoming[i] & mask_]);
    return slots_[features.ids[i] & mask_].weight;
  };
  floats sums{};
  std::size_t i = 0;
  for (; i + 4 <= features.size; i += 4) {
    sums += floats{weight(i), weight(i + 1), weight(i + 2), weight(i + 3)} *
            load<floats>(features.values + i);
  }
  float rest = 0;
  for (; i < features.size; ++i)
    rest += weight(i) * features.values[i];
  return total(sums) + rest;
}

void weights::add_dots(feature_span features, int shift, float gravity,
                       std::span<float> scores) const {
  for (std::size_t i = 0; i < features.size; ++i) {
    const slot* const row = &slots_[(features.ids[i] << shift) & mask_];
    const float x = features.values[i];
    for (std::size_t c = 0; c < scores.size(); ++c)
      scores[c] += x * truncated(row[c].weight, gravity);
  }
}

void weights::adapt(feature_span features, float squared_gradient, rate_sums& sums) {
  if (adaptive_ && normalized_ && power_t_ == 0.5F)
    adapt_default(features, squared_gradient, sums);
  else
    adapt_general(features, squared_gradient, sums);
}

void weights::adapt_default(feature_span features, float squared_gradient, rate_sums& sums) {
  default_adapter adapter{slots_, mask_, squared_gradient, std::max(initial_t_, least_square)};
#ifdef __x86_64__
  if (features.size >= 8 && avx2::is_available())
    return adapt_in_eights(adapter, features, expected_, sums);
#endif
  adapter.finish(features, 0, sums);
}

void weights::adapt_general(feature_span features, float squared_gradient, rate_sums& sums) {
  const float start = std::max(initial_t_, least_square);
  rate_sums local = sums;
  for (std::size_t i = 0; i < features.size; ++i) {
    slot& s = slots_[features.ids[i] & mask_];
    const float x = std::max(std::abs(features.values[i]), least_magnitude);
    float rate = 1;
    if (adaptive_) {
      s.gradients += squared_gradient * (x * x);
      rate = power(s.gradients + start, -power_t_);
    }
    if (normalized_) {
      if (x > s.scale) {
        if (s.scale > 0)
          s.weight *= power((x / s.scale) * (x / s.scale), norm_power_);
        s.scale = x;
      }
      local.norm += (x / s.scale) * (x / s.scale);
      rate *= power(s.scale * s.scale, norm_power_);
    }
    s.rate = rate;
    local.reach += x * x * rate;
  }
  sums = local;
}

void weights::apply(feature_span features, float step) {
  slot* const table = slots_;
  const std::uint32_t mask = mask_;
  const auto move = [&](std::uint32_t id, std::size_t i) {
    slot& s = table[id & mask];
    s.weight += step * (features.values[i] * s.rate);
  };
  std::size_t i = 0;
  for (; i + 4 <= features.size; i += 4) {
    // Ids first: where speculative store bypass is off, a load waits for every store's address.
    const auto ids = load<words>(features.ids + i);
#pragma GCC unroll 4
    for (std::size_t lane = 0; lane < 4; ++lane)
      move(ids[lane], i + lane);
  }
  for (; i < features.size; ++i)
    move(features.ids[i], i);
}

void weights::follow_leader(feature_span features, float gradient, const model_settings& chosen) {
  const auto inverse_alpha = static_cast<float>(1 / chosen.ftrl_alpha);
  const auto beta = static_cast<float>(chosen.ftrl_beta);
  const auto l1 = static_cast<float>(chosen.l1);
  const auto l2 = static_cast<float>(chosen.l2);
  for (std::size_t i = 0; i < features.size; ++i) {
    slot& s = slots_[features.ids[i] & mask_];
    const float g = gradient * features.values[i];
    const float root_before = std::sqrt(s.gradients);
    s.gradients += g * g;
    const float root = std::sqrt(s.gradients);
    s.scale += g - (root - root_before) * inverse_alpha * s.weight;
    const float pull = truncated(s.scale, l1);
    s.weight = pull == 0 ? 0 : -pull / (l2 + (beta + root) * inverse_alpha);
  }
}

}  // namespace troupe::learn
