#pragma once

#include <cstdint>
#include <type_traits>

#include <troupe/sort_request.hpp>

// The one order that every device and rank sorts by. Kernels compare only unsigned integers.

#ifdef __CUDACC__
#define TROUPE_HOST_DEVICE __host__ __device__
#else
#define TROUPE_HOST_DEVICE
#endif

namespace troupe::gpu {

/// Maps the bits of a key to its *ordinal*: an unsigned integer of the same width, such that the
/// item with the lower ordinal comes first. All NaNs share an ordinal, and so do the two zeros.
///
/// The type and the direction are data, so that one kernel serves all keys of a width.
template <class Bits>
struct key_order {
  static_assert(std::is_unsigned_v<Bits>);
  static constexpr Bits sign = Bits{1} << (sizeof(Bits) * 8 - 1);
  static constexpr Bits all = static_cast<Bits>(~Bits{0});
  static constexpr Bits infinity = static_cast<Bits>(sizeof(Bits) == 2   ? 0x7c00
                                                     : sizeof(Bits) == 4 ? 0x7f800000
                                                                         : 0x7ff0000000000000);

  static constexpr key_order of(number_type type, bool descending) {
    using enum number_type;
    const bool is_signed = type == int32 || type == int64;
    return {.is_float = type == float16 || type == float32 || type == float64,
            .flip = static_cast<Bits>((is_signed ? sign : 0) ^ (descending ? all : 0))};
  }

  [[nodiscard]] TROUPE_HOST_DEVICE constexpr Bits ordinal(Bits bits) const {
    if (!is_float)
      return bits ^ flip;
    const Bits magnitude = bits & static_cast<Bits>(~sign);
    if (magnitude > infinity)
      return all ^ flip;
    return static_cast<Bits>((bits & sign) != 0 ? sign - magnitude : sign + magnitude) ^ flip;
  }

  /// The inverse of `ordinal`, except that it gives +0 for either zero and one NaN for all.
  [[nodiscard]] TROUPE_HOST_DEVICE constexpr Bits bits(Bits position) const {
    const Bits rising = position ^ flip;
    if (!is_float)
      return rising;
    return static_cast<Bits>(rising >= sign ? rising - sign : (sign - rising) | sign);
  }

  bool is_float;
  Bits flip;
};

/// Calls `body` with a zero of the unsigned type that is as wide as `type`.
template <class Body>
decltype(auto) with_bits_of(number_type type, Body&& body) {
  if (size_of(type) == 2)
    return body(std::uint16_t{});
  if (size_of(type) == 4)
    return body(std::uint32_t{});
  return body(std::uint64_t{});
}

}  // namespace troupe::gpu
