#include "cluster/arrays/layout.hpp"

#include <array>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/core/messages.hpp"

namespace troupe::arrays {

namespace {

/// With this limit, a number times a count of ranks fits in 64 bits.
constexpr double most_elements = 1e12;

std::size_t dimensions_of(const array_shape& shape) {
  return shape.z != 1 ? 3 : shape.y != 1 ? 2 : 1;
}

}  // namespace

layout::layout(std::string array_name, const array_shape& extent, array_placement placement,
               int ranks)
    : name{std::move(array_name)},
      shape{extent},
      placement_{std::move(placement)},
      ranks_{static_cast<std::uint64_t>(ranks)} {
  const double count =
      static_cast<double>(shape.x) * static_cast<double>(shape.y) * static_cast<double>(shape.z);
  if (std::min({shape.x, shape.y, shape.z}) < 1 || count > most_elements) {
    base::refuse({}, "array '{}' cannot have the shape {}; it needs 1 to 10^12 elements", name,
                 arrays::describe(shape));
  }
}

array_index layout::index_of(std::uint64_t number) const {
  const auto at = static_cast<std::int64_t>(number);
  return {at / shape.z / shape.y, at / shape.z % shape.y, at % shape.z};
}

int layout::home_of(std::uint64_t number) const {
  if (!placement_.rank_of)
    return static_cast<int>(placement_.how == cyclic ? number % ranks_ : number * ranks_ / size());
  const int rank = placement_.rank_of(index_of(number));
  check_rank(rank, number);
  return rank;
}

std::vector<std::uint64_t> layout::at_home_on(int rank) const {
  const auto own = static_cast<std::uint64_t>(rank);
  const auto block_start = [this](std::uint64_t of) { return (of * size() + ranks_ - 1) / ranks_; };
  std::vector<std::uint64_t> numbers;
  if (placement_.rank_of) {
    for (std::uint64_t number = 0; number < size(); ++number) {
      if (home_of(number) == rank)
        numbers.push_back(number);
    }
  } else if (placement_.how == cyclic) {
    for (std::uint64_t number = own; number < size(); number += ranks_)
      numbers.push_back(number);
  } else {
    for (std::uint64_t number = block_start(own); number < block_start(own + 1); ++number)
      numbers.push_back(number);
  }
  return numbers;
}

std::vector<std::uint64_t> layout::neighbours_of(std::uint64_t number) const {
  std::vector<std::uint64_t> found;
  for (const auto axis : {&array_index::x, &array_index::y, &array_index::z}) {
    for (const int step : {-1, 1}) {
      array_index next = index_of(number);
      next.*axis += step;
      if (shape.contains(next))
        found.push_back(number_of(next));
    }
  }
  return found;
}

std::string layout::describe(const array_index& at) const {
  const std::array all{at.x, at.y, at.z};
  const std::size_t shown = std::max(dimensions_of(shape), dimensions_of({1, at.y + 1, at.z + 1}));
  return fmt::format("[{}]", fmt::join(std::span{all}.first(shown), ", "));
}

void layout::check_rank(int rank, std::uint64_t number) const {
  if (rank < 0 || static_cast<std::uint64_t>(rank) >= ranks_) {
    base::refuse({}, "element {} of array '{}' cannot be on rank {}; the last rank is {}",
                 describe(index_of(number)), name, rank, ranks_ - 1);
  }
}

std::string describe(const array_shape& shape) {
  const std::array all{shape.x, shape.y, shape.z};
  return fmt::to_string(fmt::join(std::span{all}.first(dimensions_of(shape)), " x "));
}

}  // namespace troupe::arrays
