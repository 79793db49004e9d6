#pragma once

#include <atomic>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>

#include <troupe/runtime.hpp>

namespace troupe {

namespace detail {

/// The least key that any rank has offered.
class least_key {
 public:
  least_key(runtime& host, const std::string& name, std::uint64_t start);
  least_key(const least_key&) = delete;
  least_key& operator=(const least_key&) = delete;
  ~least_key();

  [[nodiscard]] std::uint64_t get() const { return key_->load(std::memory_order_relaxed); }
  bool lower_to(std::uint64_t key);

 private:
  std::shared_ptr<std::atomic<std::uint64_t>> key_;
  caf::actor spreader_;
};

}  // namespace detail

/// A number on all ranks that only ever improves, such as the best cost of a branch and bound.
///
/// Each rank reads its own copy, and improvements reach the others by themselves. So what a read
/// gives depends on timing, until the runtime is quiescent. Any thread may use it. Keep it until
/// all ranks are done with it.
template <class Number, bool IsMinimum>
  requires std::integral<Number> || std::same_as<Number, float> || std::same_as<Number, double>
class shared_bound {
 public:
  /// Collective. It starts with the best `start` of all ranks. The name appears in traces.
  shared_bound(runtime& host, const std::string& name, Number start = worst)
      : best_{host, name, key_of(start)} {}

  [[nodiscard]] Number get() const {
    const std::uint64_t key = IsMinimum ? best_.get() : ~best_.get();
    if constexpr (std::floating_point<Number>)
      return static_cast<Number>(std::bit_cast<double>((key & sign) != 0 ? key ^ sign : ~key));
    else
      return static_cast<Number>(std::is_signed_v<Number> ? key ^ sign : key);
  }

  /// Returns whether the value is better than any that this rank knew. A NaN never is.
  bool improve(Number value) { return best_.lower_to(key_of(value)); }

 private:
  using limits = std::numeric_limits<Number>;
  static constexpr std::uint64_t sign = std::uint64_t{1} << 63;
  static constexpr Number worst = limits::has_infinity ? (IsMinimum ? 1 : -1) * limits::infinity()
                                  : IsMinimum          ? limits::max()
                                                       : limits::lowest();

  /// A better value has a lower key.
  static std::uint64_t key_of(Number value) {
    std::uint64_t key = 0;
    if constexpr (std::floating_point<Number>) {
      const auto bits = std::bit_cast<std::uint64_t>(double{std::isnan(value) ? worst : value});
      key = (bits & sign) != 0 ? ~bits : bits ^ sign;
    } else {
      key = static_cast<std::uint64_t>(value) ^ (std::is_signed_v<Number> ? sign : 0);
    }
    return IsMinimum ? key : ~key;
  }

  detail::least_key best_;
};

template <class Number>
using shared_min = shared_bound<Number, true>;

template <class Number>
using shared_max = shared_bound<Number, false>;

}  // namespace troupe
