#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <troupe/error.hpp>

namespace troupe::farm {

/// The numbers of `FROM:TO` or `FROM:TO:STEP`, with both ends. They are counted in decimal, so
/// `0:1:0.1` ends at exactly 1.0.
class number_range {
 public:
  /// Throws `input_error`.
  number_range(std::string_view text, const place& where);

  [[nodiscard]] std::uint64_t size() const { return size_; }

  /// With as many decimals as any of the three has, and padded with zeros if an end is.
  [[nodiscard]] std::string operator[](std::uint64_t position) const;

 private:
  std::int64_t first_ = 0;  // This and the step count in units of the last decimal.
  std::int64_t step_ = 1;
  std::uint64_t size_ = 0;
  std::size_t decimals_ = 0;
  std::size_t whole_digits_ = 1;
};

}  // namespace troupe::farm
