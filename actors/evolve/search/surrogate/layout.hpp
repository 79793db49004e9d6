#pragma once

#include <algorithm>
#include <vector>

#include "actors/evolve/search/strategies/cma_distribution.hpp"
#include "actors/evolve/search/strategies/genome.hpp"

namespace troupe::search {

/// A point as the surrogate sees it: its ordered parameters as coordinates in the unit cube, and
/// then the index of each choice. Parameters that are held fixed are left out.
using site = std::vector<double>;

/// Converts between genes and sites.
class site_layout {
 public:
  explicit site_layout(const genome& genes) : genes_{genes} {
    for (const bool choices : {false, true}) {
      coordinates_ = order_.size();
      for (std::size_t j = 0; j < genes.size(); ++j) {
        if (genes.levels(j) > 1 && (genes.type(j) == parameter_type::choice) == choices)
          order_.push_back(j);
      }
    }
  }

  [[nodiscard]] std::size_t size() const { return order_.size(); }
  [[nodiscard]] std::size_t coordinates() const { return coordinates_; }

  /// For a position after the coordinates.
  [[nodiscard]] std::size_t choices(std::size_t k) const {
    return static_cast<std::size_t>(genes_.levels(order_[k]));
  }

  [[nodiscard]] std::vector<double> least_steps() const {
    std::vector<double> steps(coordinates_);
    for (std::size_t k = 0; k < coordinates_; ++k)
      steps[k] = cma_distribution::least_step(genes_, order_[k]);
    return steps;
  }

  [[nodiscard]] bool has(const site& at) const {
    bool inside = at.size() == size();
    for (std::size_t k = 0; inside && k < size(); ++k)
      inside = at[k] >= 0 && (k < coordinates_ ? at[k] <= 1 : at[k] < genes_.levels(order_[k]));
    return inside;
  }

  /// Where the point that the genes stand for lies.
  [[nodiscard]] site site_of(const double* genes) const {
    site found(size());
    for (std::size_t k = 0; k < size(); ++k) {
      const std::size_t j = order_[k];
      const double gene = genes_.gene(j, genes_.value(j, genes[j]));
      found[k] = k < coordinates_ ? (gene - genes_.low()[j]) / genes_.width(j) : gene;
    }
    return found;
  }

  void write_genes(const site& from, double* genes) const {
    std::fill_n(genes, genes_.size(), 0);
    for (std::size_t k = 0; k < size(); ++k) {
      const std::size_t j = order_[k];
      genes[j] =
          k < coordinates_ ? genes_.clamp(j, genes_.low()[j] + from[k] * genes_.width(j)) : from[k];
    }
  }

  /// The site of the nearest point of the space.
  [[nodiscard]] site rounded(const site& from) const {
    std::vector<double> genes(genes_.size());
    write_genes(from, genes.data());
    return site_of(genes.data());
  }

 private:
  const genome& genes_;
  std::vector<std::size_t> order_;  // The parameter at each position.
  std::size_t coordinates_ = 0;
};

}  // namespace troupe::search
