#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace troupe::sort {

/// The routes of an exchange in memory. The parts stand in rows. A run goes first to a *relay* in
/// its receiver's row, and then along that row, so each part has about 2 √P partners.
///
/// That sends the data twice. So with few parts or long runs there is a single row, in which each
/// part is its own relay.
class exchange_grid {
 public:
  exchange_grid() = default;

  exchange_grid(std::size_t parts, std::uint64_t items)
      : parts_{parts},
        width_{parts <= few_parts || items / parts / parts >= long_run
                   ? parts
                   : static_cast<std::size_t>(std::ceil(std::sqrt(parts)))} {}

  [[nodiscard]] std::size_t width() const { return width_; }
  [[nodiscard]] std::size_t row_start(std::size_t part) const { return part / width_ * width_; }

  /// Only the last row may be short.
  [[nodiscard]] std::size_t row_size(std::size_t part) const {
    return std::min(width_, parts_ - row_start(part));
  }

  [[nodiscard]] std::size_t relay(std::size_t from, std::size_t to) const {
    return row_start(to) + from % row_size(to);
  }

  /// How many parts have this one as their relay.
  [[nodiscard]] std::size_t senders_to(std::size_t part) const {
    return (parts_ - (part - row_start(part)) + row_size(part) - 1) / row_size(part);
  }

 private:
  static constexpr std::size_t few_parts = 16;
  static constexpr std::uint64_t long_run = std::uint64_t{1} << 14;

  std::size_t parts_ = 1;
  std::size_t width_ = 1;
};

}  // namespace troupe::sort
