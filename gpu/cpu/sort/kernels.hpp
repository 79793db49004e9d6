#pragma once

#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>

#include "gpu/sort/key_order.hpp"

// The vector code of the CPU's sorts, compiled once for each instruction set.

namespace troupe::gpu::cpu {

/// Ordinals of 16 bits are widened, so that lanes come in two sizes only.
template <class Bits>
using ordinal_of = std::conditional_t<sizeof(Bits) == 8, std::uint64_t, std::uint32_t>;

/// Arrays marked *padded* have room for this many more items, which kernels may read and write.
inline constexpr std::size_t padding = 16;

/// The longest array that the bitonic network sorts.
inline constexpr std::size_t network_limit = 1024;

template <class Ordinal>
struct ordinal_range {
  Ordinal low;
  Ordinal high;
  bool invertible;  ///< No key was a NaN or a negative zero, so `decode` restores every bit.
};

/// Cuts the ordinals into cells of 2^shift each, from `low` on. The end cells take the outliers.
template <class Ordinal>
struct cell_grid {
  Ordinal low;
  int shift;
  std::uint32_t last;
};

/// No count may be zero. Positions have 32 bits, so callers pass long arrays in blocks.
template <class Bits>
struct kernels {
  using ordinal = ordinal_of<Bits>;
  using order = key_order<Bits>;

  /// `ordinals` is padded.
  ordinal_range<ordinal> (*encode)(order, const Bits* keys, std::size_t count, ordinal* ordinals);

  /// `ordinals` is padded.
  void (*decode)(order, const ordinal* ordinals, std::size_t count, Bits* keys);

  /// Makes a word of each ordinal: its cell, above its position. Both arrays are padded.
  void (*pack)(const ordinal* ordinals, std::size_t count, cell_grid<ordinal>, int position_bits,
               std::uint32_t* words);

  /// Writes each key's cell. `cells` is padded.
  void (*classify)(order, const Bits* keys, std::size_t count, cell_grid<ordinal>,
                   std::uint32_t* cells);

  /// Deals whole rounds of keys to `groups` groups, a multiple of `padding` that is at most
  /// `count`, and writes each group's lowest ordinal.
  void (*group_minima)(order, const Bits* keys, std::size_t count, std::size_t groups,
                       ordinal* minima);

  /// Lists the positions of the keys whose ordinal is at most `limit`, and returns their number.
  /// `positions` is padded.
  std::size_t (*filter)(order, const Bits* keys, std::size_t count, ordinal limit,
                        std::uint32_t* positions);

  /// Sorts at most `network_limit` ordinals. They are padded, and what follows them is kept.
  void (*network)(ordinal* ordinals, std::size_t count);
};

struct kernel_set {
  std::int64_t target;  ///< Highway's name for the instruction set, such as `HWY_AVX2`.
  std::tuple<kernels<std::uint16_t>, kernels<std::uint32_t>, kernels<std::uint64_t>> by_width;

  template <class Bits>
  [[nodiscard]] const kernels<Bits>& of() const {
    return std::get<kernels<Bits>>(by_width);
  }
};

/// The kernels of the best instruction set that the processor has and Highway may use.
const kernel_set& best_kernels();

}  // namespace troupe::gpu::cpu
