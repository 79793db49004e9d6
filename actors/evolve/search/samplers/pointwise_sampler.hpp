#pragma once

#include <algorithm>

#include "actors/evolve/search/samplers/sampler.hpp"
#include "actors/evolve/search/visited_points.hpp"

namespace troupe::search {

/// The base of a sampler that makes one point at a time. It keeps to the budget, puts the starting
/// points first, and avoids repeats.
class pointwise_sampler : public sampler {
 public:
  pointwise_sampler(const search_space& space, const optimizer_options& given, bool costly)
      : options_{given}, genes_{space}, visited_{genes_, given.evaluations, costly} {}

  [[nodiscard]] bool done() const final { return left() == 0; }

  point_batch propose(std::span<const std::vector<double>> recorded) final {
    const std::size_t width = genes_.size();
    point_batch batch{.dimensions = width, .first = proposed_};
    std::vector<double> genes(width);
    points_.resize(batch_size() * width);
    for (; batch.count < batch_size() && !done(); ++batch.count, ++proposed_) {
      double* const point = &points_[batch.count * width];
      island_stream random{options_.seed, 0, proposed_, island_stream::purpose::propose};
      breed(genes.data(), random);
      if (batch.count < recorded.size() || proposed_ < options_.starts.size()) {
        const std::vector<double>& given =
            batch.count < recorded.size() ? recorded[batch.count] : options_.starts[proposed_];
        visited_.visit_given(given, genes.data());
        std::ranges::copy(given, point);
      } else {
        visited_.visit_new(genes.data(), random);
        genes_.decode(genes.data(), point);
      }
    }
    batch.data = points_.data();
    return batch;
  }

 protected:
  [[nodiscard]] virtual std::size_t batch_size() const = 0;

  /// Writes genes that lie within the bounds.
  virtual void breed(double* genes, island_stream& random) = 0;

  const optimizer_options options_;
  const genome genes_;

 private:
  [[nodiscard]] std::uint64_t left() const {
    return std::min(options_.evaluations - proposed_, visited_.left());
  }

  visited_points visited_;
  std::uint64_t proposed_ = 0;
  std::vector<double> points_;
};

}  // namespace troupe::search
