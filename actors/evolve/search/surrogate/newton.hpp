#pragma once

#include <algorithm>
#include <cmath>
#include <functional>

#include "actors/evolve/search/strategies/linear_algebra.hpp"

namespace troupe::search {

/// Newton's method for a function that is cheap to evaluate, with derivatives from differences.
class newton {
 public:
  using function = std::function<double(const Eigen::VectorXd&)>;

  /// Measures the curvature once, over `step` in each direction from `start`.
  newton(function smooth, const Eigen::VectorXd& start, double step)
      : smooth_{std::move(smooth)}, start_{start}, step_{step} {
    const Eigen::Index n = start.size();
    const double middle = smooth_(start);
    Eigen::VectorXd ahead(n);
    Eigen::MatrixXd hessian = Eigen::MatrixXd::Zero(n, n);
    for (Eigen::Index i = 0; i < n; ++i) {
      const Eigen::VectorXd moved = start + along(i, step);
      ahead[i] = smooth_(moved);
      hessian(i, i) = ahead[i] - 2 * middle + smooth_(start - along(i, step));
      for (Eigen::Index j = 0; j < i; ++j)
        hessian(i, j) = smooth_(moved + along(j, step)) - ahead[i] - ahead[j] + middle;
    }
    const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver{
        hessian.allFinite() ? Eigen::MatrixXd{hessian / (step * step)}
                            : Eigen::MatrixXd::Zero(n, n)};
    axes_ = solver.eigenvectors();
    curvatures_ = solver.eigenvalues().cwiseAbs();
  }

  /// The principal axes as columns, and the size of the curvature along each.
  [[nodiscard]] const Eigen::MatrixXd& axes() const { return axes_; }
  [[nodiscard]] const Eigen::VectorXd& curvatures() const { return curvatures_; }

  /// A few damped steps downhill. `rate` may change a point that is not allowed, and returns its
  /// value.
  [[nodiscard]] Eigen::VectorXd descend(const std::function<double(Eigen::VectorXd&)>& rate) const {
    constexpr int most_steps = 4;
    Eigen::VectorXd best = start_;
    double least = rate(best);
    for (int step = 0; step < most_steps; ++step) {
      const Eigen::VectorXd from = best;
      const Eigen::ArrayXd slopes = axes_.transpose() * gradient(from);
      const double heavy = slopes.matrix().norm() / step_;
      for (const double damping : {0.0, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0}) {
        Eigen::VectorXd tried =
            from - axes_ * (slopes / (curvatures_.array() + damping * heavy)).matrix();
        if (const double value = tried.allFinite() ? rate(tried) : HUGE_VAL; value < least) {
          least = value;
          best = tried;
        }
      }
      if (best == from)
        break;
    }
    return best;
  }

 private:
  [[nodiscard]] Eigen::VectorXd along(Eigen::Index axis, double length) const {
    return length * Eigen::VectorXd::Unit(start_.size(), axis);
  }

  [[nodiscard]] Eigen::VectorXd gradient(const Eigen::VectorXd& at) const {
    const double step = step_ / 10;
    Eigen::VectorXd slopes(at.size());
    for (Eigen::Index i = 0; i < at.size(); ++i)
      slopes[i] = (smooth_(at + along(i, step)) - smooth_(at - along(i, step))) / (2 * step);
    return slopes;
  }

  function smooth_;
  Eigen::VectorXd start_;
  double step_;
  Eigen::MatrixXd axes_;
  Eigen::VectorXd curvatures_;
};

}  // namespace troupe::search
