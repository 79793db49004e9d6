#pragma once

#include <algorithm>
#include <utility>

#include "actors/evolve/search/generations.hpp"

namespace troupe::search {

/// An island's best point on its way to the next. Without genes, it has no new one.
struct migrant {
  std::vector<double> genes;
  fitness result = failed;

  void serialize(auto& archive) { archive(genes, result); }
};

/// Runs one island of a separable search, with the very points that it would have among the others.
/// Drivers of different islands may run at once.
class island_driver {
 public:
  island_driver(generations& all, std::size_t index)
      : all_{all}, index_{index}, own_{all.islands_[index]} {}

  /// The points are valid until the next call. There are none once the island's budget is spent.
  point_batch ask(std::uint64_t generation) {
    const std::size_t width = all_.genes_.size();
    const std::size_t count = own_.asked =
        std::min<std::uint64_t>(own_.strategy->batch_size(), own_.left);
    rows_.resize(count * width + genes_per_line);
    island_stream random{all_.options_.seed, index_, generation, island_stream::purpose::propose};
    if (count > 0)
      own_.strategy->propose(rows_.data(), count, random);
    if (all_.plain_)
      return {rows_.data(), count, width};
    decoded_.resize(rows_.size());
    for (std::size_t row = 0; row < count; ++row)
      all_.genes_.decode(&rows_[row * width], &decoded_[row * width]);
    return {decoded_.data(), count, width};
  }

  /// Returns how each point ranks.
  std::span<const fitness> tell(std::uint64_t generation, std::span<const double> values,
                                std::span<const double> violations) {
    const double sign = all_.options_.maximize ? -1 : 1;
    results_.resize(values.size());
    for (std::size_t row = 0; row < values.size(); ++row)
      results_[row] = fitness_of(sign * values[row], violations[row]);
    all_.teach(index_, generation, rows_.data(), results_);
    return results_;
  }

  migrant take_emigrant() { return {std::exchange(own_.emigrant, {}), own_.best}; }

  void welcome(const migrant& arrived) {
    if (!arrived.genes.empty())
      own_.strategy->welcome(arrived.genes.data(), arrived.result);
  }

  [[nodiscard]] std::string save() const { return all_.save_island(index_); }

 private:
  generations& all_;
  std::size_t index_;
  generations::island& own_;
  gene_rows rows_;
  gene_rows decoded_;
  std::vector<fitness> results_;
};

}  // namespace troupe::search
