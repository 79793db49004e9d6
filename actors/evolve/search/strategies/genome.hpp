#pragma once

#include <cstddef>
#include <new>
#include <optional>
#include <span>
#include <vector>

#include <troupe/search_space.hpp>

#include "actors/evolve/search/grid.hpp"
#include "actors/evolve/search/strategies/island_stream.hpp"

namespace troupe::search {

/// A cache line, and the widest vector.
inline constexpr std::size_t genes_per_line = 8;

template <class T>
struct line_allocator {
  using value_type = T;
  static constexpr std::align_val_t alignment{genes_per_line * sizeof(double)};

  line_allocator() = default;
  template <class Other>
  explicit line_allocator(const line_allocator<Other>& /*other*/) {}

  T* allocate(std::size_t count) {
    return static_cast<T*>(::operator new(count * sizeof(T), alignment));
  }
  void deallocate(T* data, std::size_t /*count*/) { ::operator delete(data, alignment); }
  bool operator==(const line_allocator&) const = default;
};

using gene_rows = std::vector<double, line_allocator<double>>;

/// A search space as the algorithms see it: a box of reals. A log parameter's gene is its
/// logarithm, and a whole number owns the genes within half a step of it. A parameter on a `grid`
/// has its value's index as such a number. The bounds are followed
/// by zeros up to a whole number of lines.
class genome {
 public:
  explicit genome(const search_space& space);

  [[nodiscard]] std::size_t size() const { return axes_.size(); }
  [[nodiscard]] std::size_t padded_size() const { return low_.size(); }
  [[nodiscard]] const gene_rows& low() const { return low_; }
  [[nodiscard]] const gene_rows& high() const { return high_; }
  [[nodiscard]] double width(std::size_t j) const { return high_[j] - low_[j]; }
  [[nodiscard]] parameter_type type(std::size_t j) const { return axes_[j].type; }
  /// Whether the gene stands for the nearest whole number.
  [[nodiscard]] bool whole(std::size_t j) const {
    return type(j) == parameter_type::integer || type(j) == parameter_type::choice ||
           axes_[j].steps;
  }
  [[nodiscard]] std::size_t count(parameter_type wanted) const;

  /// How many values a parameter has, which for a real is infinity.
  [[nodiscard]] double levels(std::size_t j) const;
  [[nodiscard]] double gene_of_level(std::size_t j, double level) const;

  /// The parameters that have a finite number of values.
  [[nodiscard]] std::size_t count_discrete() const;

  /// Whether `decode` would change nothing.
  [[nodiscard]] bool are_values() const { return are_values_; }

  [[nodiscard]] double clamp(std::size_t j, double gene) const;
  [[nodiscard]] double value(std::size_t j, double gene) const;
  [[nodiscard]] double gene(std::size_t j, double value) const;
  void decode(const double* genes, double* point) const;
  void encode(std::span<const double> point, double* genes) const;

  /// Fills rows with a Latin hypercube, which covers each parameter's range evenly.
  void spread(double* rows, std::size_t count, island_stream& random) const;

  /// Another gene: any other choice, or a step whose size is spread over orders of magnitude.
  double mutate(std::size_t j, double gene, island_stream& random) const;

 private:
  struct axis {
    parameter_type type;
    double low;
    double high;
    std::optional<grid> steps;

    [[nodiscard]] bool logarithmic() const {
      return !steps && (type == parameter_type::log || type == parameter_type::log_integer);
    }
  };

  std::vector<axis> axes_;
  gene_rows low_;
  gene_rows high_;
  bool are_values_ = false;
};

}  // namespace troupe::search
