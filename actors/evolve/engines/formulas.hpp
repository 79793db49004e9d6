#pragma once

#include <algorithm>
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
  explicit formulas(const problem& spec, const std::optional<device_options>& gpu = {})
      : problem_{spec} {
    const auto take = [this](const gpu::expression::program& each) {
      interpreters_.emplace_back(each);
      work_ += each.work;
    };
    std::ranges::for_each(spec.constraints, take);
    if (spec.objective)
      take(*spec.objective);
    if (gpu && spec.objective)
      device_.emplace(gpu::search_problem{*spec.objective, spec.constraints}, *gpu);
    for (std::size_t at = 0; at < spec.numbers.size(); ++at) {
      if (!spec.numbers[at].empty())
        numeric_choices_.push_back(at);
    }
  }

  /// Points that are worth handing to another thread: about 50 microseconds, in whole vectors.
  [[nodiscard]] std::size_t part_size() const {
    constexpr std::uint64_t steps = 250'000;
    constexpr std::uint64_t lanes = 8;
    return (steps / std::max<std::uint64_t>(work_, 16) / lanes + 1) * lanes;
  }

  /// Leaves `values` alone if the objective is no expression, and `violations` without constraints.
  void evaluate(const point_batch& points, std::span<double> values, std::span<double> violations) {
    if (interpreters_.empty())
      return;
    std::unique_ptr<workspace> mine = borrow();
    const std::span<const double> numbers = as_numbers(points, mine->points);
    const std::size_t constraints = problem_.constraints.size();
    if (device_) {
      device_->evaluate(numbers.data(), points.dimensions, values,
                        constraints > 0 ? violations : std::span<double>{});
    } else {
      if (problem_.objective)
        interpreters_.back().evaluate(numbers, values, mine->scratch.back());
      for (std::size_t each = 0; each < constraints; ++each) {
        mine->results.resize(points.size());
        interpreters_[each].evaluate(numbers, mine->results, mine->scratch[each]);
        for (std::size_t row = 0; row < points.size(); ++row) {
          violations[row] =
              (each > 0 ? violations[row] : 0) + total_violation({&mine->results[row], 1});
        }
      }
    }
    const std::scoped_lock lock{guard_};
    idle_.push_back(std::move(mine));
  }

 private:
  struct workspace {
    std::vector<gpu::expression::interpreter::scratch> scratch;
    std::vector<double> points;
    std::vector<double> results;
  };

  std::unique_ptr<workspace> borrow() {
    if (const std::scoped_lock lock{guard_}; !idle_.empty()) {
      std::unique_ptr<workspace> found = std::move(idle_.back());
      idle_.pop_back();
      return found;
    }
    auto made = std::make_unique<workspace>();
    for (const gpu::expression::interpreter& each : interpreters_)
      made->scratch.emplace_back(each);
    return made;
  }

  /// The rows, with each choice as the number that it spells.
  std::span<const double> as_numbers(const point_batch& points, std::vector<double>& copy) const {
    const std::size_t width = points.dimensions;
    if (numeric_choices_.empty())
      return {points.data, points.size() * width};
    copy.resize(points.size() * width);
    for (std::size_t row = 0; row < points.size(); ++row) {
      double* const numbers = &copy[row * width];
      std::ranges::copy(points[row], numbers);
      for (const std::size_t at : numeric_choices_)
        numbers[at] = problem_.numbers[at][static_cast<std::size_t>(numbers[at])];
    }
    return copy;
  }

  const problem& problem_;
  std::vector<gpu::expression::interpreter> interpreters_;  ///< The constraints come first.
  std::optional<gpu::device_evaluator> device_;
  std::vector<std::size_t> numeric_choices_;
  std::uint64_t work_ = 0;  ///< The steps that one point takes.
  std::mutex guard_;
  std::vector<std::unique_ptr<workspace>> idle_;
};

}  // namespace troupe::engines
