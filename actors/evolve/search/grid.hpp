#pragma once

#include <algorithm>
#include <cmath>

#include <troupe/search_space.hpp>

namespace troupe::search {

/// Whether a parameter's values are whole numbers.
inline bool is_integer(parameter_type type) {
  return type == parameter_type::integer || type == parameter_type::log_integer;
}

/// The values of a parameter that has a step or is held fixed, numbered from 0.
class grid {
 public:
  static bool fits(const search_parameter& declared) {
    return declared.step != 0 || declared.low == declared.high;
  }

  explicit grid(const search_parameter& declared)
      : first_{declared.low}, step_{declared.step != 0 ? declared.step : 1}, last_{declared.high} {
    // Counting in tenths gives 0.3, where adding 0.1 three times gives 0.30000000000000004.
    const auto is_whole = [](double number, double scale) {
      return std::abs(number * scale) < 1e15 && std::round(number * scale) / scale == number;
    };
    double scale = 1;
    for (int digits = 0; digits <= 15; ++digits, scale *= 10) {
      if (is_whole(first_, scale) && is_whole(step_, scale)) {
        first_ = std::round(first_ * scale);
        step_ = std::round(step_ * scale);
        scale_ = scale;
        break;
      }
    }
    size_ = index_of(last_) + 1;
    if (exact(size_ - 1) > last_ + slack * step_ / scale_)
      --size_;
  }

  [[nodiscard]] double size() const { return size_; }
  [[nodiscard]] double at(double index) const { return std::min(exact(index), last_); }

  /// That of the nearest value.
  [[nodiscard]] double index_of(double value) const {
    return std::round((value * scale_ - first_) / step_);
  }

  [[nodiscard]] bool has(double value) const {
    return std::abs(exact(index_of(value)) - value) <= slack * step_ / scale_;
  }

 private:
  static constexpr double slack = 1e-9;  // Of a step, for rounding errors.

  [[nodiscard]] double exact(double index) const { return (first_ + index * step_) / scale_; }

  double first_;  // This and the step are multiplied by the scale.
  double step_;
  double last_;
  double scale_ = 1;
  double size_ = 1;
};

}  // namespace troupe::search
