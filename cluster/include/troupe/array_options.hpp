#pragma once

#include <concepts>
#include <cstdint>
#include <functional>

namespace troupe {

/// An element's place in an array. Coordinates that the array does not have are 0.
struct array_index {
  array_index() = default;

  template <std::integral X, std::integral Y = int, std::integral Z = int>
  array_index(X first, Y second = 0, Z third = 0)
      : x{static_cast<std::int64_t>(first)},
        y{static_cast<std::int64_t>(second)},
        z{static_cast<std::int64_t>(third)} {}

  bool operator==(const array_index&) const = default;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(x, y, z);
  }

  std::int64_t x = 0;
  std::int64_t y = 0;
  std::int64_t z = 0;
};

/// An array's extent in 1 to 3 dimensions. As in C, the last coordinate changes fastest.
struct array_shape {
  array_shape() = default;

  template <std::integral X, std::integral Y = int, std::integral Z = int>
  array_shape(X first, Y second = 1, Z third = 1)
      : x{static_cast<std::int64_t>(first)},
        y{static_cast<std::int64_t>(second)},
        z{static_cast<std::int64_t>(third)} {}

  [[nodiscard]] std::int64_t size() const { return x * y * z; }

  [[nodiscard]] bool contains(const array_index& at) const {
    return at.x >= 0 && at.x < x && at.y >= 0 && at.y < y && at.z >= 0 && at.z < z;
  }

  bool operator==(const array_shape&) const = default;

  std::int64_t x = 1;
  std::int64_t y = 1;
  std::int64_t z = 1;
};

/// Which rank each element starts on. That rank stays its *home*, which always knows where it is.
struct array_placement {
  enum class rule {
    blocks,  ///< Each rank gets an equal run of consecutive elements.
    cyclic,  ///< The ranks take turns.
  };

  array_placement(rule chosen = rule::blocks) : how{chosen} {}

  /// The function must give the same rank for an index on every rank, at any time, on any thread.
  template <std::invocable<array_index> Function>
  array_placement(Function function) : rank_of{std::move(function)} {}

  rule how = rule::blocks;
  std::function<int(array_index)> rank_of;
};

inline constexpr array_placement::rule in_blocks = array_placement::rule::blocks;
inline constexpr array_placement::rule cyclic = array_placement::rule::cyclic;

struct array_options {
  array_placement placement{};

  /// Balances the array, while it runs, after so many calls of `element::end_step`. 0 is never.
  std::uint64_t balance_every = 0;
};

/// What one balancing did. A load is that of the busiest rank over the mean, so 1 is even.
struct balance_report {
  double before = 1;  ///< As measured.
  double after = 1;   ///< As the same measurements would be with the elements in their new places.
  std::uint64_t moves = 0;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(before, after, moves);
  }
};

}  // namespace troupe
