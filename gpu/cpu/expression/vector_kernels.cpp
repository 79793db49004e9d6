#include "gpu/expression/vector_kernels.hpp"

#include <algorithm>

// This must come before Highway.
#include "gpu/cpu/instruction_sets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gpu/cpu/expression/vector_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "gpu/cpu/expression/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::gpu::expression::HWY_NAMESPACE {
namespace {

template <bool Product>
HWY_INLINE reals operand(const double* first, const double* second, std::size_t at) {
  if constexpr (Product)
    return hn::Mul(hn::Load(tag, first + at), hn::Load(tag, second + at));
  else
    return hn::Load(tag, first + at);
}

/// From one instruction set to the next, Highway's `Ne`, `Min` and `Max` treat NaN differently, and
/// `Floor` and `Ceil` the sign of zero.
template <operation What>
HWY_INLINE reals compute(reals a, reals b) {
  using enum operation;
  if constexpr (What == add)
    return hn::Add(a, b);
  else if constexpr (What == subtract)
    return hn::Sub(a, b);
  else if constexpr (What == multiply)
    return hn::Mul(a, b);
  else if constexpr (What == divide)
    return hn::Div(a, b);
  else if constexpr (What == negate)
    return hn::Xor(a, all(-0.0));
  else if constexpr (What == abs)
    return magnitude(a);
  else if constexpr (What == sqrt)
    return hn::Sqrt(a);
  else if constexpr (What == floor)
    return hn::CopySign(hn::Floor(a), a);
  else if constexpr (What == ceil)
    return hn::CopySign(hn::Ceil(a), a);
  else if constexpr (What == min)
    return hn::IfThenElse(hn::Or(hn::Lt(b, a), hn::IsNaN(a)), b, a);
  else if constexpr (What == max)
    return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), b, a);
  else if constexpr (What == less)
    return hn::IfThenElseZero(hn::Lt(a, b), all(1));
  else if constexpr (What == less_equal)
    return hn::IfThenElseZero(hn::Le(a, b), all(1));
  else if constexpr (What == equal)
    return hn::IfThenElseZero(hn::Eq(a, b), all(1));
  else
    return hn::IfThenZeroElse(hn::Eq(a, b), all(1));
}

template <operation What, bool Left = false, bool Right = false, bool Accumulate = false>
void arithmetic(double* out, const double* a, const double* b, const double* c, const double* d,
                std::size_t count) {
  for (std::size_t i = 0; i < count; i += lanes) {
    const reals left = operand<Left>(a, c, i);
    reals value = compute<What>(left, operand_count(What) == 2 ? operand<Right>(b, d, i) : left);
    if constexpr (Accumulate)
      value = hn::Add(hn::Load(tag, out + i), value);
    hn::Store(value, tag, out + i);
  }
}

template <operation What>
kernel fused_arithmetic(fusion fused) {
  static constexpr kernel forms[2][2][2] = {
      {{arithmetic<What, false, false, false>, arithmetic<What, false, false, true>},
       {arithmetic<What, false, true, false>, arithmetic<What, false, true, true>}},
      {{arithmetic<What, true, false, false>, arithmetic<What, true, false, true>},
       {arithmetic<What, true, true, false>, arithmetic<What, true, true, true>}}};
  return forms[fused.left_product][fused.right_product][fused.accumulate];
}

/// The rest of a block, from the first vector with a lane that the vector form does not cover.
/// Only those lanes go to the library, so that no lane's result depends on its neighbours.
template <class Function, bool Product>
HWY_NOINLINE void elementary_by_lane(double* out, const double* a, const double* c, std::size_t at,
                                     std::size_t count) {
  for (; at < count; at += lanes) {
    const reals x = operand<Product>(a, c, at);
    double arguments[lanes];
    double covered[lanes];
    hn::StoreU(x, tag, arguments);
    hn::StoreU(hn::IfThenElseZero(Function::covers(x), all(1)), tag, covered);
    hn::Store(Function::of(x), tag, out + at);
    for (std::size_t i = 0; i < lanes; ++i) {
      if (covered[i] == 0)
        out[at + i] = Function::library(arguments[i]);
    }
  }
}

template <class Function>
void elementary(double* out, const double* a, const double*, const double*, const double*,
                std::size_t count) {
  for (std::size_t i = 0; i < count; i += lanes) {
    const reals x = hn::Load(tag, a + i);
    if (HWY_UNLIKELY(!hn::AllTrue(tag, Function::covers(x))))
      return elementary_by_lane<Function, false>(out, a, a, i, count);
    hn::Store(Function::of(x), tag, out + i);
  }
}

/// Two passes are faster than one, since the processor overlaps more rounds of a shorter loop.
template <class Function, bool Product = false>
void periodic(double* out, const double* a, const double*, const double* c, const double*,
              std::size_t count) {
  std::size_t reduced = 0;
  for (; reduced < count; reduced += lanes) {
    const reals x = operand<Product>(a, c, reduced);
    if (HWY_UNLIKELY(!hn::AllTrue(tag, Function::covers(x))))
      break;
    hn::Store(Function::reduce(x), tag, out + reduced);
  }
  for (std::size_t i = 0; i < reduced; i += lanes)
    hn::Store(reduced_sine(hn::Load(tag, out + i)), tag, out + i);
  if (reduced < count)
    elementary_by_lane<Function, Product>(out, a, c, reduced, count);
}

void choose(double* out, const double* a, const double* b, const double* c, const double*,
            std::size_t count) {
  for (std::size_t i = 0; i < count; i += lanes) {
    const auto is_false = hn::Eq(hn::Load(tag, a + i), all(0));
    hn::Store(hn::IfThenElse(is_false, hn::Load(tag, c + i), hn::Load(tag, b + i)), tag, out + i);
  }
}

void spread(double* out, const double* a, const double*, const double*, const double*,
            std::size_t count) {
  const reals value = all(*a);
  for (std::size_t i = 0; i < count; i += lanes)
    hn::Store(value, tag, out + i);
}

kernel find(operation what, fusion fused) {
  using enum operation;
  switch (what) {
    case add:
      return fused_arithmetic<add>(fused);
    case subtract:
      return fused_arithmetic<subtract>(fused);
    case multiply:
      return fused.accumulate ? arithmetic<multiply, false, false, true> : arithmetic<multiply>;
    case divide:
      return arithmetic<divide>;
    case negate:
      return arithmetic<negate>;
    case abs:
      return arithmetic<abs>;
    case sqrt:
      return arithmetic<sqrt>;
    case floor:
      return arithmetic<floor>;
    case ceil:
      return arithmetic<ceil>;
    case min:
      return arithmetic<min>;
    case max:
      return arithmetic<max>;
    case less:
      return arithmetic<less>;
    case less_equal:
      return arithmetic<less_equal>;
    case equal:
      return arithmetic<equal>;
    case not_equal:
      return arithmetic<not_equal>;
    case sin:
      return fused.left_product ? periodic<sine, true> : periodic<sine>;
    case cos:
      return fused.left_product ? periodic<cosine, true> : periodic<cosine>;
    case exp:
      return elementary<exponential>;
    case log:
      return elementary<logarithm>;
    case select:
      return choose;
    default:
      return nullptr;
  }
}

#if HWY_TARGET != HWY_SCALAR
/// Two neighbouring coordinates from every second point.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_pairs(Tag whole, const double* const* points, std::size_t at) {
  if constexpr (constexpr std::size_t width = hn::MaxLanes(Tag{}); width == 2) {
    return hn::LoadU(whole, points[0] + at);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(whole, load_pairs(half, points + width / 2, at),
                       load_pairs(half, points, at));
  }
}
#endif

void transpose(const double* points, std::size_t count, std::size_t dimension, double* rows,
               std::size_t stride) {
  for (std::size_t first = 0; first < count; first += lanes) {
    const double* from[lanes];
    for (std::size_t i = 0; i < lanes; ++i)
      from[i] = points + std::min(first + i, count - 1) * dimension;
    std::size_t j = 0;
#if HWY_TARGET != HWY_SCALAR
    for (; j + 2 <= dimension; j += 2) {
      const reals even = load_pairs(tag, from, j);
      const reals odd = load_pairs(tag, from + 1, j);
      hn::Store(hn::InterleaveLower(tag, even, odd), tag, rows + j * stride + first);
      hn::Store(hn::InterleaveUpper(tag, even, odd), tag, rows + (j + 1) * stride + first);
    }
#endif
    for (; j < dimension; ++j) {
      for (std::size_t i = 0; i < lanes; ++i)
        rows[j * stride + first + i] = from[i][j];
    }
  }
}

const vector_kernels* target_kernels() {
  static constexpr vector_kernels set{HWY_TARGET, lanes, find, spread, transpose};
  return &set;
}

}  // namespace
}  // namespace troupe::gpu::expression::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::gpu::expression {

HWY_EXPORT(target_kernels);

extern "C" const vector_kernels* troupe_expression_kernels() {
  return HWY_DYNAMIC_DISPATCH(target_kernels)();
}

}  // namespace troupe::gpu::expression
#endif
