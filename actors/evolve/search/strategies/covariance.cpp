#include "actors/evolve/search/strategies/covariance.hpp"

#include <algorithm>
#include <cmath>

#include "actors/evolve/search/strategies/linear_algebra.hpp"

namespace troupe::search {
namespace {

constexpr double worst_condition = 1e14;

void add_outer_product(std::vector<double>& matrix, double weight, std::span<const double> vector) {
  const std::size_t size = vector.size();
  for (std::size_t i = 0; i < size; ++i) {
    const double factor = weight * vector[i];
    for (std::size_t j = 0; j < size; ++j)
      matrix[i * size + j] += factor * vector[j];
  }
}

}  // namespace

covariance::covariance(std::size_t size) : size_{size}, matrix_(diagonal() ? size : size * size) {
  for (std::size_t j = 0; j < size; ++j)
    variance(j) = 1;
  root_ = matrix_;
  inverse_root_ = matrix_;
}

double covariance::largest_variance() const {
  return std::ranges::max(matrix_);  // No covariance exceeds it.
}

void covariance::scale(double factor) {
  for (double& entry : matrix_)
    entry *= factor;
}

void covariance::add(double weight, std::span<const double> step) {
  if (!diagonal()) {
    add_outer_product(matrix_, weight, step);
    return;
  }
  for (std::size_t j = 0; j < size_; ++j)
    matrix_[j] += weight * step[j] * step[j];
}

bool covariance::decompose() {
  if (diagonal()) {
    for (std::size_t j = 0; j < size_; ++j) {
      root_[j] = std::sqrt(matrix_[j]);
      inverse_root_[j] = 1 / root_[j];
    }
    const auto [least, most] = std::ranges::minmax(matrix_);
    return most < worst_condition * least;
  }
  const auto size = static_cast<Eigen::Index>(size_);
  const Eigen::MatrixXd matrix = Eigen::Map<const Eigen::MatrixXd>{matrix_.data(), size, size};
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver{matrix};
  const auto& values = solver.eigenvalues();
  if (solver.info() != Eigen::Success || !(values[size - 1] < worst_condition * values[0]))
    return false;
  std::ranges::fill(root_, 0);
  std::ranges::fill(inverse_root_, 0);
  for (Eigen::Index k = 0; k < size; ++k) {
    const std::span axis{solver.eigenvectors().data() + k * size, size_};
    add_outer_product(root_, std::sqrt(values[k]), axis);
    add_outer_product(inverse_root_, 1 / std::sqrt(values[k]), axis);
  }
  return true;
}

void covariance::color(std::span<const double> white, std::span<double> step) const {
  apply(root_, white, step);
}

void covariance::whiten(std::span<const double> step, std::span<double> white) const {
  apply(inverse_root_, step, white);
}

void covariance::apply(const std::vector<double>& matrix, std::span<const double> in,
                       std::span<double> out) const {
  if (diagonal()) {
    for (std::size_t j = 0; j < size_; ++j)
      out[j] = matrix[j] * in[j];
    return;
  }
  std::ranges::fill(out, 0);
  for (std::size_t i = 0; i < size_; ++i) {
    const double factor = in[i];
    for (std::size_t j = 0; j < size_; ++j)
      out[j] += factor * matrix[i * size_ + j];
  }
}

}  // namespace troupe::search
