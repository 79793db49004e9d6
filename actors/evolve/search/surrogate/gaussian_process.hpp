#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "actors/evolve/search/strategies/island_stream.hpp"
#include "actors/evolve/search/strategies/linear_algebra.hpp"

namespace troupe::search {

/// Where a model is known or asked: coordinates, and then the index of each choice.
using model_points = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// A Gaussian process for the objective around the origin. It is the sum of a quadratic, a smooth
/// remainder and noise. The last two may grow with the distance from the origin, as the error of a
/// Taylor series does. So it is exact for a quadratic, and sees through a rugged function's bumps.
class gaussian_process {
 public:
  /// The kernel's settings as powers of ten, which the likelihood decides.
  struct kernel {
    enum : std::size_t { length, remainder, noise, growth, size };
    std::array<double, size> power{0.3, -0.5, -3, 0};

    void serialize(auto& archive) { archive(power); }
  };

  /// Fits the values, after `tries` random steps that may improve `chosen`.
  gaussian_process(model_points points, std::size_t coordinates, std::span<const double> values,
                   kernel& chosen, std::size_t tries, island_stream& random);

  /// The expected value, on a scale of its own that keeps the order of the values.
  [[nodiscard]] double operator()(std::span<const double> point) const;

  /// A result of the above on the scale of the values.
  [[nodiscard]] double as_value(double level) const;

  /// The typical distance of the points from the origin.
  [[nodiscard]] double radius() const { return radius_; }

 private:
  /// The values as they are, or their logarithm above a floor, which tames a few huge ones.
  struct warp {
    double floor = 0;  // Below the least value. With 0 there is no logarithm.
    double mean = 0;
    double log_slope = 0;  // Summed over the values.
  };

  struct fit {
    double likelihood = -HUGE_VAL;
    std::size_t warp = 0;
    Eigen::VectorXd weights;
  };

  /// What the kernel needs to know of two points.
  struct relation {
    double trend;
    double distance;
  };

  void add_warps(std::span<const double> values);
  [[nodiscard]] relation relate(const double* a, const double* b) const;
  [[nodiscard]] double reach(const double* point, const kernel& tried) const;
  [[nodiscard]] fit try_kernel(const kernel& tried) const;

  model_points points_;  // With the coordinates divided by the radius.
  Eigen::Index coordinates_;
  double radius_ = 1;
  double least_ = 0;
  double range_ = 1;
  std::vector<warp> warps_;
  Eigen::MatrixXd levels_;  // A column for each warp.
  Eigen::MatrixXd trends_;  // The lower triangles of the relations.
  Eigen::MatrixXd distances_;

  kernel kernel_;
  fit fit_;
  Eigen::VectorXd reaches_;
};

}  // namespace troupe::search
