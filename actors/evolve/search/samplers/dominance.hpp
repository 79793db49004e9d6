#pragma once

#include <algorithm>
#include <functional>
#include <span>

namespace troupe::search {

/// Whether the first values are nowhere above the second.
inline bool is_no_worse(std::span<const double> a, std::span<const double> b) {
  return std::ranges::equal(a, b, std::less_equal{});
}

/// Whether they are also lower somewhere.
inline bool dominates(std::span<const double> a, std::span<const double> b) {
  return is_no_worse(a, b) && !is_no_worse(b, a);
}

}  // namespace troupe::search
