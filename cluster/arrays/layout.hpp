#pragma once

#include <string>
#include <vector>

#include <troupe/array_options.hpp>

namespace troupe::arrays {

/// Numbers an array's elements, and says where their homes are. It keeps no table.
class layout {
 public:
  /// Throws `input_error` for a shape that is empty or too large.
  layout(std::string array_name, const array_shape& extent, array_placement placement, int ranks);

  [[nodiscard]] std::uint64_t size() const { return static_cast<std::uint64_t>(shape.size()); }

  [[nodiscard]] std::uint64_t number_of(const array_index& at) const {
    return static_cast<std::uint64_t>((at.x * shape.y + at.y) * shape.z + at.z);
  }
  [[nodiscard]] array_index index_of(std::uint64_t number) const;

  /// Throws `input_error` if the user's function names no rank.
  [[nodiscard]] int home_of(std::uint64_t number) const;

  /// In rising order. With the user's function, this calls it for every element of the array.
  [[nodiscard]] std::vector<std::uint64_t> at_home_on(int rank) const;

  /// The elements one step away along an axis.
  [[nodiscard]] std::vector<std::uint64_t> neighbours_of(std::uint64_t number) const;

  /// Such as `[3, 4]`.
  [[nodiscard]] std::string describe(const array_index& at) const;

  /// Throws `input_error` unless it is a rank.
  void check_rank(int rank, std::uint64_t number) const;

  const std::string name;
  const array_shape shape;

 private:
  array_placement placement_;
  std::uint64_t ranks_;
};

/// Such as `8 x 8`.
std::string describe(const array_shape& shape);

}  // namespace troupe::arrays
