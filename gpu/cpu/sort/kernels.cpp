#include "gpu/cpu/sort/kernels.hpp"

#include <algorithm>
#include <bit>

// This must come before Highway.
#include "gpu/cpu/instruction_sets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gpu/cpu/sort/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "gpu/cpu/sort/network-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::gpu::cpu::HWY_NAMESPACE {
namespace {

template <class Bits>
struct vector_code {
  using ordinal = ordinal_of<Bits>;
  using order = key_order<Bits>;
  using tag = tag_of<ordinal>;
  using vector = hn::Vec<tag>;
  using mask = hn::Mask<tag>;
  static constexpr std::size_t lanes = hn::MaxLanes(tag{});
  static constexpr tag d{};

  static HWY_INLINE vector load(const Bits* keys) {
    if constexpr (sizeof(Bits) == 2)
      return hn::PromoteTo(d, hn::LoadU(hn::Rebind<Bits, tag>{}, keys));
    else
      return hn::LoadU(d, keys);
  }

  /// The vector at `at`. Lanes past the end repeat a key, which changes no minimum or maximum.
  static HWY_INLINE vector load(const Bits* keys, std::size_t at, std::size_t count) {
    if (HWY_LIKELY(at + lanes <= count))
      return load(keys + at);
    Bits tail[lanes];
    for (std::size_t i = 0; i < lanes; ++i)
      tail[i] = keys[std::min(at + i, count - 1)];
    return load(tail);
  }

  /// Asks for the keys of the next call, which are likely to follow these. The processor's own
  /// prefetching pauses while the caller works on them.
  static HWY_INLINE void prefetch_next(const Bits* keys, std::size_t count) {
    __builtin_prefetch(keys + std::min<std::size_t>(count, 1024));
  }

  static HWY_INLINE void store_narrow(vector numbers, std::uint32_t* to) {
    const hn::Rebind<std::uint32_t, tag> narrow;
    if constexpr (sizeof(ordinal) == 8)
      hn::StoreU(hn::TruncateTo(narrow, numbers), narrow, to);
    else
      hn::StoreU(numbers, d, to);
  }

  static HWY_INLINE mask is_nan(vector bits) {
    const hn::RebindToSigned<tag> with_sign;
    const vector magnitude = hn::AndNot(hn::Set(d, order::sign), bits);
    return hn::RebindMask(
        d, hn::Gt(hn::BitCast(with_sign, magnitude), hn::Set(with_sign, order::infinity)));
  }

  /// `key_order::ordinal` of each lane.
  static HWY_INLINE vector ordinals_of(order by, vector bits) {
    if (by.is_float) {
      const vector sign = hn::Set(d, order::sign);
      const vector magnitude = hn::AndNot(sign, bits);
      const vector positive = hn::VecFromMask(d, hn::Eq(magnitude, bits));
      const vector rising = hn::Add(sign, hn::Sub(positive, hn::Xor(magnitude, positive)));
      bits = hn::Or(rising, hn::IfThenElseZero(is_nan(bits), hn::Set(d, order::all)));
    }
    return hn::Xor(bits, hn::Set(d, by.flip));
  }

  static ordinal_range<ordinal> encode(order by, const Bits* keys, std::size_t count,
                                       ordinal* ordinals) {
    vector low = hn::Set(d, order::all);
    vector high = hn::Zero(d);
    mask merged = hn::FirstN(d, 0);
    for (std::size_t i = 0; i < count; i += lanes) {
      prefetch_next(keys + i, count);
      const vector bits = load(keys, i, count);
      const vector next = ordinals_of(by, bits);
      hn::StoreU(next, d, ordinals + i);
      low = hn::Min(low, next);
      high = hn::Max(high, next);
      merged = hn::Or(merged, hn::Or(is_nan(bits), hn::Eq(bits, hn::Set(d, order::sign))));
    }
    return {hn::GetLane(hn::MinOfLanes(d, low)), hn::GetLane(hn::MaxOfLanes(d, high)),
            !by.is_float || hn::AllFalse(d, merged)};
  }

  static void decode(order by, const ordinal* ordinals, std::size_t count, Bits* keys) {
    std::size_t i = 0;
    if constexpr (sizeof(Bits) > 2) {
      const vector sign = hn::Set(d, order::sign);
      for (; i + lanes <= count; i += lanes) {
        vector bits = hn::Xor(hn::LoadU(d, ordinals + i), hn::Set(d, by.flip));
        if (by.is_float)
          bits = hn::IfThenElse(hn::TestBit(bits, sign), hn::Xor(bits, sign),
                                hn::Sub(hn::Zero(d), bits));
        hn::StoreU(bits, d, keys + i);
      }
    }
    for (; i < count; ++i)
      keys[i] = by.bits(static_cast<Bits>(ordinals[i]));
  }

  static void pack(const ordinal* ordinals, std::size_t count, cell_grid<ordinal> grid,
                   int position_bits, std::uint32_t* words) {
    vector position = hn::Iota(d, 0);
    for (std::size_t i = 0; i < count; i += lanes) {
      const vector above = hn::Sub(hn::LoadU(d, ordinals + i), hn::Set(d, grid.low));
      const vector cell = hn::ShiftRightSame(above, grid.shift);
      store_narrow(hn::Or(hn::ShiftLeftSame(cell, position_bits), position), words + i);
      position = hn::Add(position, hn::Set(d, lanes));
    }
  }

  static void classify(order by, const Bits* keys, std::size_t count, cell_grid<ordinal> grid,
                       std::uint32_t* cells) {
    const vector low = hn::Set(d, grid.low);
    for (std::size_t i = 0; i < count; i += lanes) {
      prefetch_next(keys + i, count);
      const vector above = hn::Sub(hn::Max(ordinals_of(by, load(keys, i, count)), low), low);
      store_narrow(hn::Min(hn::ShiftRightSame(above, grid.shift), hn::Set(d, grid.last)),
                   cells + i);
    }
  }

  static void group_minima(order by, const Bits* keys, std::size_t count, std::size_t groups,
                           ordinal* minima) {
    for (std::size_t i = 0; i < groups; i += lanes)
      hn::StoreU(ordinals_of(by, load(keys + i)), d, minima + i);
    // Going down a few rounds at a time keeps a minimum in its register, and the keys in the cache.
    for (std::size_t first = groups; first + groups <= count; first += 16 * groups) {
      const std::size_t last = std::min(first + 15 * groups, count - groups);
      for (std::size_t i = 0; i < groups; i += lanes) {
        vector low = hn::LoadU(d, minima + i);
        for (std::size_t round = first; round <= last; round += groups)
          low = hn::Min(low, ordinals_of(by, load(keys + round + i)));
        hn::StoreU(low, d, minima + i);
      }
    }
  }

  /// One bit for each lane whose ordinal is above the limit.
  static HWY_INLINE std::uint64_t above(order by, vector bits, vector limit) {
    std::uint8_t bytes[8] = {};
    hn::StoreMaskBits(d, hn::Lt(limit, ordinals_of(by, bits)), bytes);
    return lanes > 8 ? bytes[0] | std::uint64_t{bytes[1]} << 8 : bytes[0];
  }

  static std::size_t filter(order by, const Bits* keys, std::size_t count, ordinal limit,
                            std::uint32_t* positions) {
    const vector limits = hn::Set(d, limit);
    std::size_t found = 0;
    for (std::size_t first = 0; first < count; first += 64) {
      for (std::size_t i = 0; i < 64; i += 64 / sizeof(Bits))
        prefetch_next(keys + first + i, count);
      std::uint64_t failed = 0;
      if (first + 64 <= count) {
        HWY_UNROLL(8)
        for (std::size_t i = 0; i < 64; i += lanes)
          failed |= above(by, load(keys + first + i), limits) << i;
      } else {
        failed = ~std::uint64_t{0} << (count - first);
        for (std::size_t i = 0; first + i < count; i += lanes)
          failed |= above(by, load(keys, first + i, count), limits) << i;
      }
      // Writing four at a time, wanted or not, makes the loop's length easy to predict.
      std::uint64_t passed = ~failed;
      std::uint32_t* next = positions + found;
      found += hwy::PopCount(passed);
      while (passed != 0) {
        HWY_UNROLL(4)
        for (int i = 0; i < 4; ++i, passed &= passed - 1)
          *next++ = static_cast<std::uint32_t>(first + std::countr_zero(passed));
      }
    }
    return found;
  }

  static constexpr kernels<Bits> table{
      encode, decode, pack, classify, group_minima, filter, bitonic_network<ordinal>::sort};
};

const kernel_set* target_kernels() {
  static constexpr kernel_set set{
      HWY_TARGET,
      {vector_code<std::uint16_t>::table, vector_code<std::uint32_t>::table,
       vector_code<std::uint64_t>::table}};
  return &set;
}

}  // namespace
}  // namespace troupe::gpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::gpu::cpu {

HWY_EXPORT(target_kernels);

const kernel_set& best_kernels() {
  return *HWY_DYNAMIC_DISPATCH(target_kernels)();
}

}  // namespace troupe::gpu::cpu
#endif
