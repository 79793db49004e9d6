// Sine, cosine, exponential and logarithm on vectors of doubles, within 3 ulp of the C library's.
// Highway's own have narrow ranges, and their results depend on the instruction set.
//
// The polynomials interpolate the functions' series at the Chebyshev nodes of the reduced range.

// Highway includes this once for each instruction set.
#if defined(TROUPE_EXPRESSION_MATH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TROUPE_EXPRESSION_MATH_INL
#undef TROUPE_EXPRESSION_MATH_INL
#else
#define TROUPE_EXPRESSION_MATH_INL
#endif

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace troupe::gpu::expression::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using real_tag = hn::ScalableTag<double>;
using bits_tag = hn::RebindToUnsigned<real_tag>;
using reals = hn::Vec<real_tag>;
using words = hn::Vec<bits_tag>;
inline constexpr real_tag tag{};
inline constexpr std::size_t lanes = hn::MaxLanes(tag);

/// Adding this rounds to a whole number, and leaves that number in the low bits.
inline constexpr double rounder = 0x1.8p52;
/// What the nearest double to ln 2 lacks.
inline constexpr double ln2_rest = 0x1.abc9e3b39803fp-56;

HWY_INLINE reals all(double value) {
  return hn::Set(tag, value);
}
HWY_INLINE words all_bits(std::uint64_t value) {
  return hn::Set(bits_tag{}, value);
}
HWY_INLINE words bits_of(reals x) {
  return hn::BitCast(bits_tag{}, x);
}
HWY_INLINE reals from_bits(words bits) {
  return hn::BitCast(tag, bits);
}
HWY_INLINE reals magnitude(reals x) {
  return hn::AndNot(all(-0.0), x);
}

/// `a * b + c`, rounded once on every processor. The range reductions depend on that.
HWY_INLINE reals fused(reals a, reals b, reals c) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !defined(HWY_DISABLE_BMI2_FMA)
  return hn::MulAdd(a, b, c);
#else
  double parts[3][lanes];
  hn::StoreU(a, tag, parts[0]);
  hn::StoreU(b, tag, parts[1]);
  hn::StoreU(c, tag, parts[2]);
  for (std::size_t i = 0; i < lanes; ++i)
    parts[0][i] = std::fma(parts[0][i], parts[1][i], parts[2][i]);
  return hn::LoadU(tag, parts[0]);
#endif
}

/// Horner's rule, from the highest coefficient down.
template <class... Lower>
HWY_INLINE reals polynomial(reals x, double highest, Lower... lower) {
  reals value = all(highest);
  ((value = fused(value, x, all(lower))), ...);
  return value;
}

/// `x - turns * pi`, accurate even where they nearly cancel.
HWY_INLINE reals reduced_angle(reals x, reals turns) {
  reals r = fused(turns, all(-std::numbers::pi), x);
  r = fused(turns, all(-0x1.1a62633145c07p-53), r);
  return fused(turns, all(0x1.f1976b7ed8fbcp-109), r);
}

/// The sine of an angle that is at most a little over `pi / 2` in size.
HWY_INLINE reals reduced_sine(reals r) {
  const reals square = hn::Mul(r, r);
  // Short chains of dependent operations run side by side, and one long chain cannot.
  const reals fourth = hn::Mul(square, square);
  const reals high =
      polynomial(square, 0x1.89a483bf3acc7p-49, -0x1.ae5138ab92eedp-41, 0x1.6124015b1b5f1p-33);
  const reals middle = polynomial(square, -0x1.ae6455a1d6383p-26, 0x1.71de3a5456701p-19);
  const reals low = polynomial(square, -0x1.a01a01a018aadp-13, 0x1.1111111111107p-7);
  const reals series =
      fused(fused(fused(high, fourth, middle), fourth, low), square, all(-0x1.5555555555555p-3));
  // Rounding may pass 1, which would put `1 - cos(x)` below its minimum and break `acos(cos(x))`.
  const reals size = magnitude(r);
  return hn::Or(hn::Min(fused(hn::Mul(size, square), series, size), all(1)), hn::Xor(r, size));
}

/// The sign bit of each lane that holds an odd number plus `rounder`.
HWY_INLINE reals sign_if_odd(reals rounded) {
  return from_bits(hn::ShiftLeft<63>(bits_of(rounded)));
}

// Each function below has a vector form for the arguments that it `covers`, never NaN, and leaves
// the others to the library.

struct sine {
  static HWY_INLINE auto covers(reals x) { return hn::Lt(magnitude(x), all(1e9)); }
  static double library(double x) { return std::sin(x); }
  static HWY_INLINE reals of(reals x) { return reduced_sine(reduce(x)); }
  static HWY_INLINE reals reduce(reals x) {
    const reals size = magnitude(x);
    const reals rounded = fused(size, all(std::numbers::inv_pi), all(rounder));
    const reals sign = hn::Xor(sign_if_odd(rounded), hn::Xor(x, size));
    return hn::Xor(reduced_angle(size, hn::Sub(rounded, all(rounder))), sign);
  }
};

struct cosine {
  static HWY_INLINE auto covers(reals x) { return sine::covers(x); }
  static double library(double x) { return std::cos(x); }
  static HWY_INLINE reals of(reals x) { return reduced_sine(reduce(x)); }
  static HWY_INLINE reals reduce(reals x) {
    const reals size = magnitude(x);
    const reals rounded = hn::Add(fused(size, all(std::numbers::inv_pi), all(0.5)), all(rounder));
    const reals turns = hn::Sub(hn::Sub(rounded, all(rounder)), all(0.5));
    return hn::Xor(reduced_angle(size, turns), sign_if_odd(rounded));
  }
};

struct exponential {
  static HWY_INLINE auto covers(reals x) { return hn::Lt(magnitude(x), all(708)); }
  static double library(double x) { return std::exp(x); }
  static HWY_INLINE reals of(reals x) {
    const reals rounded = fused(x, all(std::numbers::log2e), all(rounder));
    const reals twos = hn::Sub(rounded, all(rounder));
    const reals r = fused(twos, all(-ln2_rest), fused(twos, all(-std::numbers::ln2), x));
    const reals series = polynomial(
        r, 0x1.af38a71a18cb9p-26, 0x1.2891834686c7ep-22, 0x1.71de0daf7a6ccp-19,
        0x1.a019b90eefe8ep-16, 0x1.a01a01a7c3d59p-13, 0x1.6c16c1788b646p-10, 0x1.11111111109b4p-7,
        0x1.5555555553d64p-5, 0x1.5555555555556p-3, 0x1.0000000000001p-1);
    const reals mantissa = hn::Add(fused(hn::Mul(r, r), series, r), all(1));
    return from_bits(hn::Add(bits_of(mantissa), hn::ShiftLeft<52>(bits_of(rounded))));
  }
};

struct logarithm {
  static HWY_INLINE auto covers(reals x) {
    using limits = std::numeric_limits<double>;
    return hn::And(hn::Le(all(limits::min()), x), hn::Le(x, all(limits::max())));
  }
  static double library(double x) { return std::log(x); }
  static HWY_INLINE reals of(reals x) {
    // x = 2^twos * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
    constexpr auto lowest = std::bit_cast<std::uint64_t>(std::numbers::sqrt2 / 2);
    const words shifted = hn::Add(bits_of(x), all_bits(std::bit_cast<std::uint64_t>(1.0) - lowest));
    const words biased = hn::Or(hn::ShiftRight<52>(shifted), bits_of(all(rounder)));
    const reals twos = hn::Sub(from_bits(biased), all(rounder + 1023));
    const words fraction = hn::And(shifted, all_bits((std::uint64_t{1} << 52) - 1));
    const reals f = hn::Sub(from_bits(hn::Add(fraction, all_bits(lowest))), all(1));
    // log(1 + f) = 2 atanh(s) = 2s + s^3 * series, and 2s = f - s * f.
    const reals s = hn::Div(f, hn::Add(f, all(2)));
    const reals square = hn::Mul(s, s);
    const reals series = polynomial(
        square, 0x1.2b58f4c8d5f2dp-3, 0x1.39fe52a20dc6dp-3, 0x1.7462b5152e8a6p-3,
        0x1.c71c62e40b94ep-3, 0x1.2492492df26cep-2, 0x1.99999999952d8p-2, 0x1.5555555555558p-1);
    const reals small = fused(s, hn::Sub(hn::Mul(square, series), f), f);
    return fused(twos, all(std::numbers::ln2), fused(twos, all(ln2_rest), small));
  }
};

}  // namespace troupe::gpu::expression::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
