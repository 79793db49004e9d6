#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <troupe/search_space.hpp>

namespace troupe {

enum class search_algorithm : std::uint8_t {
  automatic,  ///< `auto`: one of the others, chosen from the space and the budget.
  jso,        ///< Adaptive differential evolution with a shrinking population.
  cmaes,      ///< CMA-ES with restarts.
  genetic,    ///< For integers and choices.
  surrogate,  ///< CMA-ES on a model of the objective, for small budgets.
};

/// `auto`, `jso`, `cmaes`, `genetic` or `surrogate`.
std::string_view to_string(search_algorithm algorithm);

/// The inverse of `to_string`. Throws `input_error` with the nearest name.
search_algorithm parse_search_algorithm(std::string_view name);

struct optimizer_options {
  std::uint64_t evaluations = 1000;  ///< The budget, which is never exceeded.
  std::uint64_t seed = 0;
  bool maximize = false;
  search_algorithm algorithm = search_algorithm::automatic;
  /// Points in a batch, over all islands. With 0 the algorithm chooses, and varies it.
  std::size_t population = 0;
  /// Separate populations in a ring. They have nothing to do with ranks or threads.
  std::size_t islands = 1;
  /// Generations after which each island sends its best to the next. 0 means 20.
  std::size_t migrate_every = 0;
  /// Points that are evaluated first, exactly as given.
  std::vector<std::vector<double>> starts;
};

/// Points to evaluate, one in each row. The optimizer owns them until `tell`.
struct point_batch {
  const double* data = nullptr;
  std::size_t count = 0;
  std::size_t dimensions = 0;
  std::uint64_t first = 0;  ///< Evaluations before row 0, which makes `first + i` a lasting id.

  [[nodiscard]] std::size_t size() const { return count; }
  [[nodiscard]] bool empty() const { return count == 0; }
  /// All the rows, one after another.
  [[nodiscard]] std::span<const double> all() const { return {data, count * dimensions}; }
  std::span<const double> operator[](std::size_t i) const {
    return {data + i * dimensions, dimensions};
  }
};

struct best_point {
  std::vector<double> x;  ///< Empty until an evaluation has succeeded.
  double value = std::numeric_limits<double>::quiet_NaN();
  double violation = 0;  ///< Above 0 while no point has met the constraints.
  std::uint64_t id = 0;  ///< The evaluation that found it, counted from 0.
};

/// How far a point is from meeting constraints `g <= 0`: the sum of the positive `g`, or NaN.
double total_violation(std::span<const double> constraints);

/// A search that proposes batches of points and learns from their values:
///
///     while (!search.done()) {
///       const point_batch batch = search.ask();
///       search.tell(evaluate(batch));
///     }
///
/// The batches depend only on the space, the options and the values told. One thread at a time.
class optimizer {
 public:
  /// Throws `input_error` for an empty space, a starting point outside it, or unusable options.
  optimizer(search_space space, optimizer_options options);
  optimizer(optimizer&&) noexcept;
  optimizer& operator=(optimizer&&) noexcept;
  ~optimizer();

  /// The next batch, and the same one again until it is told. It is empty only once `done`.
  point_batch ask();

  /// One value for each row, and with constraints one `total_violation` for each. NaN in either
  /// marks a failed evaluation, which ranks worst. A smaller violation beats any value.
  void tell(std::span<const double> values, std::span<const double> violations = {});

  /// The budget is spent, or the space is `exhausted`.
  [[nodiscard]] bool done() const;
  /// The space has only integers and choices, and every point of it has been evaluated.
  [[nodiscard]] bool exhausted() const;

  [[nodiscard]] const best_point& best() const;
  [[nodiscard]] std::uint64_t evaluations() const;
  [[nodiscard]] std::uint64_t failures() const;
  [[nodiscard]] std::uint64_t generations() const;
  /// The algorithm at work, which is never `automatic`.
  [[nodiscard]] search_algorithm algorithm() const;
  [[nodiscard]] const search_space& space() const;
  [[nodiscard]] const optimizer_options& options() const;

  /// The whole state as bytes, at any time. A batch that was asked but not told is part of it.
  [[nodiscard]] std::string save() const;

  /// Continues from `save`. Throws `input_error`, and changes nothing, if the bytes are damaged or
  /// come from another space or other options.
  void load(std::string_view bytes);

 private:
  class implementation;
  std::unique_ptr<implementation> self_;
};

}  // namespace troupe
