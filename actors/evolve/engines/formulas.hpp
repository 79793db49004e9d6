#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "actors/evolve/engines/problem.hpp"
#include "gpu/expression/interpreter.hpp"
#include "gpu/search/device_search.hpp"

namespace troupe::engines {

/// A problem's objective and constraints, as far as they are expressions.
class formulas {
 public:
  /// With `gpu` they run there, and then one thread at a time may evaluate. Otherwise any number.
  explicit formulas(const problem& spec, const std::optional<device_options>& gpu = {});

  /// The steps that one point takes.
  [[nodiscard]] std::uint64_t work() const { return work_; }

  /// Leaves `values` alone if the objective is no expression, and `violations` without constraints.
  void evaluate(const point_batch& points, std::span<double> values, std::span<double> violations);

 private:
  struct workspace {
    std::vector<gpu::expression::interpreter::scratch> scratch;
    std::vector<double> points;
    std::vector<double> results;
  };

  std::unique_ptr<workspace> borrow();
  std::span<const double> as_numbers(const point_batch& points, std::vector<double>& copy) const;

  const problem& problem_;
  std::vector<gpu::expression::interpreter> interpreters_;  ///< The constraints come first.
  std::optional<gpu::device_evaluator> device_;
  std::vector<std::size_t> numeric_choices_;
  std::uint64_t work_ = 0;
  std::mutex guard_;
  std::vector<std::unique_ptr<workspace>> idle_;
};

}  // namespace troupe::engines
