#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace troupe::search {

/// The shape of a normal distribution, with the square root that sampling needs.
class covariance {
 public:
  /// Above this, only the diagonal is kept: a full matrix would take too long to learn.
  static constexpr std::size_t most_correlated = 200;

  /// The identity.
  explicit covariance(std::size_t size);

  [[nodiscard]] bool diagonal() const { return size_ > most_correlated; }
  double& variance(std::size_t j) { return matrix_[diagonal() ? j : j * size_ + j]; }
  [[nodiscard]] double largest_variance() const;

  void scale(double factor);
  /// Adds `weight * step * step'`.
  void add(double weight, std::span<const double> step);

  /// Renews the square root. Returns false if the matrix is too near singular to go on.
  bool decompose();

  /// Turns a standard normal vector into one of this shape.
  void color(std::span<const double> white, std::span<double> step) const;
  /// The inverse of `color`.
  void whiten(std::span<const double> step, std::span<double> white) const;

  /// Whether the matrices have their sizes, which damaged state may not give them.
  [[nodiscard]] bool is_whole() const {
    const std::size_t entries = diagonal() ? size_ : size_ * size_;
    return matrix_.size() == entries && root_.size() == entries && inverse_root_.size() == entries;
  }

  void serialize(auto& archive) { archive(matrix_, root_, inverse_root_); }

 private:
  void apply(const std::vector<double>& matrix, std::span<const double> in,
             std::span<double> out) const;

  std::size_t size_;
  std::vector<double> matrix_;
  std::vector<double> root_;
  std::vector<double> inverse_root_;
};

}  // namespace troupe::search
