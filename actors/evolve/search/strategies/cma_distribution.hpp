#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "actors/evolve/search/strategies/covariance.hpp"
#include "actors/evolve/search/strategies/genome.hpp"

namespace troupe::search {

/// The normal distribution that CMA-ES adapts, in the unit cube. It has negative weights, after
/// Hansen's tutorial (2016), and takes injected points (Hansen, 2011).
class cma_distribution {
 public:
  struct ranked_point {
    const double* x;
    bool injected;  ///< It is not as `sample` gave it.
  };

  /// The spread that lets samples reach the neighbouring whole numbers now and then.
  static double least_step(const genome& genes, std::size_t j) {
    return genes.whole(j) ? 0.2 / genes.width(j) : 0;
  }

  /// Call `restart` before anything else.
  cma_distribution(std::vector<double> least_steps, std::size_t population);

  void restart(std::vector<double> mean, double sigma, std::size_t population);
  void move_to(std::span<const double> mean) { mean_.assign(mean.begin(), mean.end()); }
  void set_population(std::size_t population) { rates_ = {n_, population}; }

  /// The point may lie outside the cube.
  void sample(std::span<double> point, island_stream& random) const;

  /// To and from the coordinates in which the distribution is standard.
  void standardize(const double* point, std::span<double> standard) const;
  void locate(std::span<const double> standard, std::span<double> point) const;

  /// Learns from a population, best first. Returns false once it has converged.
  bool adapt(std::span<const ranked_point> ranked);

  /// Multiplies the variance along each of the `axes`, which are orthonormal rows in standard
  /// coordinates. Returns false if the shape has become singular.
  bool stretch(std::span<const double> axes, std::span<const double> factors);

  /// The largest standard deviation of a coordinate.
  [[nodiscard]] double spread() const;

  /// Whether the parts have their sizes, which damaged state may not give them.
  [[nodiscard]] bool is_whole() const;

  void serialize(auto& archive) { archive(mean_, sigma_, shape_, sigma_path_, shape_path_, age_); }

 private:
  /// The weights and learning rates that follow from the dimension and the population.
  struct rates {
    rates(std::size_t dimensions, std::size_t population);

    std::vector<double> weights;  // By rank. The better half's are positive and sum to 1.
    double mass;                  // The number of equal weights that would average as well.
    double sigma_path;
    double damping;
    double shape_path;
    double rank_one;
    double rank_many;
  };

  void move(std::span<const double> shift);
  bool renew_shape();

  std::vector<double> least_steps_;
  std::size_t n_ = least_steps_.size();
  rates rates_;
  std::vector<double> mean_;
  double sigma_ = 0;
  covariance shape_{n_};
  std::vector<double> sigma_path_;
  std::vector<double> shape_path_;
  std::uint64_t age_ = 0;  // In generations.
};

}  // namespace troupe::search
