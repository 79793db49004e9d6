#include "actors/evolve/search/surrogate/gaussian_process.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace troupe::search {
namespace {

using kernel = gaussian_process::kernel;

constexpr kernel least_kernel{{-1, -12, -12, 0}};
constexpr kernel most_kernel{{1, 3, 2, 2}};
constexpr kernel kernel_steps{{0.25, 1, 1.5, 0.5}};
constexpr kernel pure_quadratic{{0.3, -12, -12, 0}};

/// Matérn's correlation with a smoothness of 5/2. The distance is in lengths, times the root of 5.
double correlation(double distance) {
  return (1 + distance + distance * distance / 3) * std::exp(-distance);
}

double inverse_length(const kernel& chosen) {
  return std::sqrt(5.0) * std::pow(10, -chosen.power[kernel::length]);
}

kernel neighbour(kernel from, island_stream& random) {
  const std::size_t surely = random.below(kernel::size);
  for (std::size_t k = 0; k < kernel::size; ++k) {
    if (k == surely || random.chance(0.3)) {
      from.power[k] = std::clamp(from.power[k] + kernel_steps.power[k] * random.normal(),
                                 least_kernel.power[k], most_kernel.power[k]);
    }
  }
  return from;
}

}  // namespace

gaussian_process::gaussian_process(model_points points, std::size_t coordinates,
                                   std::span<const double> values, kernel& chosen,
                                   std::size_t tries, island_stream& random)
    : points_{std::move(points)}, coordinates_{static_cast<Eigen::Index>(coordinates)} {
  const Eigen::Index count = points_.rows();
  std::vector<double> lengths(count);
  for (Eigen::Index i = 0; i < count; ++i)
    lengths[i] = points_.row(i).head(coordinates_).norm();
  std::ranges::sort(lengths);
  radius_ = lengths[count / 2] > 0 ? lengths[count / 2] : 1;
  points_.leftCols(coordinates_) /= radius_;
  add_warps(values);

  trends_.setZero(count, count);
  distances_.setZero(count, count);
  for (Eigen::Index j = 0; j < count; ++j) {
    for (Eigen::Index i = j; i < count; ++i) {
      const relation pair = relate(points_.row(i).data(), points_.row(j).data());
      trends_(i, j) = pair.trend;
      distances_(i, j) = pair.distance;
    }
  }

  const auto consider = [&](const kernel& tried) {
    if (fit found = try_kernel(tried); found.likelihood > fit_.likelihood) {
      fit_ = std::move(found);
      chosen = tried;
    }
  };
  consider(chosen);
  // Small steps would take long to reach these two.
  for (std::size_t left = tries; left > 0; --left) {
    const std::size_t die = random.below(12);
    consider(die == 0 ? pure_quadratic : die == 1 ? kernel{} : neighbour(chosen, random));
  }
  if (fit_.weights.size() == 0)
    consider(most_kernel);
  if (fit_.weights.size() == 0)
    fit_.weights.setZero(count);
  kernel_ = chosen;
  reaches_.resize(count);
  for (Eigen::Index i = 0; i < count; ++i)
    reaches_[i] = reach(points_.row(i).data(), kernel_);
}

void gaussian_process::add_warps(std::span<const double> values) {
  std::vector<double> sorted{values.begin(), values.end()};
  std::ranges::sort(sorted);
  least_ = sorted.front();
  range_ = sorted.back() > least_ ? sorted.back() - least_ : 1;
  const double typical = (sorted[sorted.size() / 2] - least_) / range_;
  warps_.emplace_back();
  for (const double share : {10.0, 2.0, 0.4, 0.1}) {
    if (typical > 0)
      warps_.push_back({.floor = share * typical});
  }
  levels_.resize(std::ssize(values), std::ssize(warps_));
  for (Eigen::Index w = 0; w < levels_.cols(); ++w) {
    warp& each = warps_[w];
    for (Eigen::Index i = 0; i < levels_.rows(); ++i) {
      const double above = (values[i] - least_) / range_;
      levels_(i, w) = each.floor > 0 ? std::log(above + each.floor) : above;
      each.log_slope -= each.floor > 0 ? levels_(i, w) : 0;
    }
    each.mean = levels_.col(w).mean();
    levels_.col(w).array() -= each.mean;
  }
}

gaussian_process::relation gaussian_process::relate(const double* a, const double* b) const {
  // A choice counts as a corner of a simplex, so that all others are equally far from it.
  constexpr double weight_of_choice = 0.2;
  double product = 0;
  double squares = 0;
  for (Eigen::Index j = 0; j < coordinates_; ++j) {
    product += a[j] * b[j];
    squares += (a[j] - b[j]) * (a[j] - b[j]);
  }
  for (Eigen::Index j = coordinates_; j < points_.cols(); ++j)
    (a[j] == b[j] ? product : squares) += weight_of_choice;
  return {1 + product + product * product, std::sqrt(squares)};
}

/// How much larger the remainder and the noise are at a point than at a typical one.
double gaussian_process::reach(const double* point, const kernel& tried) const {
  const double squares = Eigen::Map<const Eigen::VectorXd>{point, coordinates_}.squaredNorm();
  constexpr double near = 0.3;
  return std::pow(near + (1 - near) * squares, tried.power[kernel::growth]);
}

gaussian_process::fit gaussian_process::try_kernel(const kernel& tried) const {
  const Eigen::Index count = points_.rows();
  const double remainder = std::pow(10, tried.power[kernel::remainder]);
  const double noise = std::pow(10, tried.power[kernel::noise]);
  const double scale = inverse_length(tried);
  Eigen::VectorXd reaches(count);
  for (Eigen::Index i = 0; i < count; ++i)
    reaches[i] = reach(points_.row(i).data(), tried);
  Eigen::MatrixXd covariances = trends_;
  for (Eigen::Index j = 0; j < count; ++j) {
    for (Eigen::Index i = j; i < count; ++i) {
      covariances(i, j) +=
          remainder * reaches[i] * reaches[j] * correlation(scale * distances_(i, j));
    }
    // The second term keeps rounding errors from making the matrix indefinite.
    covariances(j, j) += noise * reaches[j] * reaches[j] + 1e-13 * covariances(j, j);
  }
  const Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>> factor{covariances};
  fit best;
  if (factor.info() != Eigen::Success)
    return best;
  const double log_volume = factor.matrixLLT().diagonal().array().log().sum();
  for (Eigen::Index w = 0; w < levels_.cols(); ++w) {
    Eigen::VectorXd white = factor.matrixL().solve(levels_.col(w));
    // The overall variance has the value that suits the rest best.
    const double likelihood = warps_[w].log_slope - log_volume -
                              static_cast<double>(count) * std::log(white.norm() + 1e-100);
    if (likelihood > best.likelihood)
      best = {likelihood, static_cast<std::size_t>(w), std::move(white)};
  }
  if (best.weights.size() > 0)
    best.weights = factor.matrixU().solve(best.weights).eval();
  return best;
}

double gaussian_process::operator()(std::span<const double> point) const {
  Eigen::VectorXd scaled = Eigen::Map<const Eigen::VectorXd>{point.data(), std::ssize(point)};
  scaled.head(coordinates_) /= radius_;
  const double scale = inverse_length(kernel_);
  double trend = 0;
  double remainder = 0;
  for (Eigen::Index i = 0; i < points_.rows(); ++i) {
    const relation pair = relate(scaled.data(), points_.row(i).data());
    trend += fit_.weights[i] * pair.trend;
    remainder += fit_.weights[i] * reaches_[i] * correlation(scale * pair.distance);
  }
  const double level = trend + remainder * reach(scaled.data(), kernel_) *
                                   std::pow(10, kernel_.power[kernel::remainder]);
  return std::isfinite(level) ? level : HUGE_VAL;
}

double gaussian_process::as_value(double level) const {
  const warp& used = warps_[fit_.warp];
  level += used.mean;
  return least_ + range_ * (used.floor > 0 ? std::exp(level) - used.floor : level);
}

}  // namespace troupe::search
