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
  slot* const table = slots_;
  const std::uint32_t mask = mask_;
  const float start = std::max(initial_t_, least_square);
  floats reaches{};
  floats norms{};
  float reach = 0;
  float norm = 0;

  const auto adapt_one = [&](std::size_t i) {
    slot& s = table[features.ids[i] & mask];
    const float x = std::max(std::abs(features.values[i]), least_magnitude);
    s.gradients += squared_gradient * (x * x);
    if (x > s.scale) {
      s.weight *= s.scale / x;
      s.scale = x;
    }
    const float inverse = 1 / s.scale;
    s.rate = inverse / std::sqrt(s.gradients + start);
    reach += x * x * s.rate;
    norm += (x * inverse) * (x * inverse);
  };

  std::size_t i = 0;
  for (; i + 4 <= features.size; i += 4) {
    if (has_duplicates(load<words>(features.ids + i) & mask)) [[unlikely]] {
      for (std::size_t lane = 0; lane < 4; ++lane)
        adapt_one(i + lane);
      continue;
    }
    slot* const a = &table[features.ids[i] & mask];
    slot* const b = &table[features.ids[i + 1] & mask];
    slot* const c = &table[features.ids[i + 2] & mask];
    slot* const d = &table[features.ids[i + 3] & mask];
    auto [weight, gradients, scale, rate] =
        transpose(load<floats>(a), load<floats>(b), load<floats>(c), load<floats>(d));
    const floats x = magnitudes(load<floats>(features.values + i));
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
  for (; i < features.size; ++i)
    adapt_one(i);
  sums.reach += total(reaches) + reach;
  sums.norm += total(norms) + norm;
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
