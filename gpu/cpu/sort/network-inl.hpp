// The bitonic network. Highway includes this file once for each instruction set.

#if defined(TROUPE_GPU_CPU_NETWORK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TROUPE_GPU_CPU_NETWORK_INL
#undef TROUPE_GPU_CPU_NETWORK_INL
#else
#define TROUPE_GPU_CPU_NETWORK_INL
#endif

#include <algorithm>
#include <bit>

#include <hwy/highway.h>

#include "gpu/cpu/sort/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::gpu::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using tag_of = hn::CappedTag<T, 64 / sizeof(T)>;

/// Each merge first compares mirrored items and then halves, so every comparator puts the lower
/// item first. Item `i` is in lane `i / count` of vector `i % count`. That way most comparators
/// join two whole vectors, and only the last few merges move items between lanes.
template <class T>
class bitonic_network {
  using tag = tag_of<T>;
  using vector = hn::Vec<tag>;
  static constexpr std::size_t lanes = hn::MaxLanes(tag{});

 public:
  static void sort(T* items, std::size_t size) {
    const tag d;
    const std::size_t count = std::max(std::bit_ceil(size) / lanes, std::size_t{2});
    vector all[network_limit / lanes];
    const vector highest = hn::Set(d, hwy::LimitsMax<T>());
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t at = i * lanes;
      all[i] = at < size ? hn::LoadU(d, items + at) : highest;
      if (at < size && size - at < lanes)
        all[i] = hn::IfThenElse(hn::FirstN(d, size - at), all[i], highest);
    }

    if (count == 2)
      sort_vectors<2>(all, 2, items, size);
    else if (count == 4)
      sort_vectors<4>(all, 4, items, size);
    else if (count == 8)
      sort_vectors<8>(all, 8, items, size);
    else
      sort_vectors<0>(all, count, items, size);
  }

 private:
  static HWY_INLINE void exchange(vector& low, vector& high) {
    const vector lower = hn::Min(low, high);
    high = hn::Max(low, high);
    low = lower;
  }

  /// The stages of a merge of `Size` vectors, all in registers.
  template <std::size_t Size, bool Mirror>
  static HWY_INLINE void merge_held(vector* held) {
    if constexpr (Size > 1) {
      HWY_UNROLL(4)
      for (std::size_t i = 0; i < Size / 2; ++i)
        exchange(held[i], held[Mirror ? Size - 1 - i : Size / 2 + i]);
      merge_held<Size / 2, false>(held);
      merge_held<Size / 2, false>(held + Size / 2);
    }
  }

  template <std::size_t Size>
  static HWY_INLINE void sort_held(vector* held) {
    if constexpr (Size > 1) {
      sort_held<Size / 2>(held);
      sort_held<Size / 2>(held + Size / 2);
      merge_held<Size, true>(held);
    }
  }

  /// The first log2(`Radix`) stages of merging each `span` vectors, in one trip through memory.
  template <std::size_t Radix, bool Mirror>
  static HWY_INLINE void pass(vector* all, std::size_t count, std::size_t span) {
    const std::size_t stride = span / Radix;
    for (vector* first = all; first != all + count; first += span) {
      for (std::size_t offset = 0; offset < stride; ++offset) {
        vector* low = first + offset;
        vector* high = first + (Mirror ? stride - 1 - offset : offset);
        vector held[Radix];
        HWY_UNROLL(8)
        for (std::size_t i = 0; i < Radix; ++i)
          held[i] = (i < Radix / 2 ? low : high)[i * stride];
        merge_held<Radix, Mirror>(held);
        HWY_UNROLL(8)
        for (std::size_t i = 0; i < Radix; ++i)
          (i < Radix / 2 ? low : high)[i * stride] = held[i];
      }
    }
  }

  /// Merges each `span` vectors, which are at least 8.
  template <bool Mirror>
  static HWY_NOINLINE void merge(vector* all, std::size_t count, std::size_t span) {
    pass<8, Mirror>(all, count, span);
    for (span /= 8; span >= 8; span /= 8)
      pass<8, false>(all, count, span);
    if (span == 4)
      pass<4, false>(all, count, 4);
    else if (span == 2)
      pass<2, false>(all, count, 2);
  }

  /// Lane `i` gets lane `i ^ Bits`.
  template <std::size_t Bits>
  static HWY_INLINE vector partners(vector items) {
    const tag d;
    if constexpr (Bits == 1) {
      return hn::Reverse2(d, items);
    } else if constexpr (Bits == 3) {
      return hn::Reverse4(d, items);
    } else {
      const vector from = hn::Xor(hn::Iota(d, 0), hn::Set(d, Bits));
      return hn::TableLookupLanes(items, hn::IndicesFromVec(d, from));
    }
  }

  /// Lanes whose number has `Bit` come from `set`, and the others from `clear`.
  template <std::size_t Bit>
  static HWY_INLINE vector blend(vector set, vector clear) {
    const tag d;
    if constexpr (Bit == 1)
      return hn::OddEven(set, clear);
    else
      return hn::IfThenElse(hn::TestBit(hn::Iota(d, 0), hn::Set(d, Bit)), set, clear);
  }

  template <std::size_t Distance>
  static HWY_INLINE vector merge_within(vector items) {
    if constexpr (Distance == 0) {
      return items;
    } else {
      vector other = partners<Distance>(items);
      exchange(items, other);
      return merge_within<Distance / 2>(blend<Distance>(other, items));
    }
  }

  /// Merges each `Width` lanes, and then twice as many.
  template <std::size_t Fixed, std::size_t Width>
  static HWY_INLINE void merge_lanes(vector* all, std::size_t count) {
    if constexpr (Width <= lanes) {
      for (std::size_t i = 0; i < count / 2; ++i) {
        vector low = all[i];
        vector high = partners<Width - 1>(all[count - 1 - i]);
        exchange(low, high);
        all[i] = merge_within<Width / 4>(blend<Width / 2>(high, low));
        all[count - 1 - i] =
            merge_within<Width / 4>(partners<Width - 1>(blend<Width / 2>(low, high)));
      }
      if constexpr (Fixed == 0)
        merge<false>(all, count, count);
      else
        merge_held<Fixed, false>(all);
      merge_lanes<Fixed, Width * 2>(all, count);
    }
  }

  /// Moves the even items of `Size` vectors before the odd ones. Doing so once for each bit of a
  /// lane's number turns columns into rows.
  template <std::size_t Size, std::size_t Lanes = lanes>
  static HWY_INLINE void transpose([[maybe_unused]] vector* held) {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (Lanes > 1) {
      vector before[Size];
      HWY_UNROLL(16)
      for (std::size_t i = 0; i < Size; ++i)
        before[i] = held[i];
      HWY_UNROLL(8)
      for (std::size_t i = 0; i < Size / 2; ++i) {
        held[i] = hn::ConcatEven(tag{}, before[2 * i + 1], before[2 * i]);
        held[Size / 2 + i] = hn::ConcatOdd(tag{}, before[2 * i + 1], before[2 * i]);
      }
      transpose<Size, Lanes / 2>(held);
    }
#endif
  }

  /// Writes the first `size` items in their order, taking `Size` vectors at a time.
  template <std::size_t Size>
  static HWY_INLINE void store_in_order(vector* all, std::size_t count, T* items,
                                        std::size_t size) {
    const tag d;
    for (std::size_t first = 0; first < count; first += Size) {
      transpose<Size>(all + first);
      HWY_UNROLL(16)
      for (std::size_t i = 0; i < Size; ++i) {
        const std::size_t at = first + i * std::max(count, lanes);
        if (at + lanes <= size) {
          hn::StoreU(all[first + i], d, items + at);
        } else if (at < size) {
          const vector after = hn::LoadU(d, items + at);
          hn::StoreU(hn::IfThenElse(hn::FirstN(d, size - at), all[first + i], after), d,
                     items + at);
        }
      }
    }
  }

  /// `Fixed` is `count` if so few vectors stay in registers, and otherwise 0.
  template <std::size_t Fixed>
  static HWY_INLINE void sort_vectors(vector* all, std::size_t count, T* items, std::size_t size) {
    if constexpr (Fixed == 0) {
      for (std::size_t i = 0; i < count; i += 8)
        sort_held<8>(all + i);
      for (std::size_t span = 16; span <= count; span *= 2)
        merge<true>(all, count, span);
    } else {
      sort_held<Fixed>(all);
    }
    merge_lanes<Fixed, 2>(all, count);
    store_in_order<Fixed == 0 ? lanes : std::min(Fixed, lanes)>(all, count, items, size);
  }
};

}  // namespace troupe::gpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
