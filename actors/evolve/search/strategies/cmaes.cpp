// CMA-ES with restarts, each of which doubles the population (Auger and Hansen, 2005). Points that
// were clamped, replaced or sent by another island count as injected.

#include <algorithm>
#include <cmath>
#include <compare>

#include <cereal/archives/portable_binary.hpp>
#include <cereal/types/vector.hpp>

#include "actors/evolve/search/state_reader.hpp"
#include "actors/evolve/search/strategies/cma_distribution.hpp"
#include "actors/evolve/search/strategies/strategy.hpp"

namespace troupe::search {
namespace {

class cmaes final : public strategy {
 public:
  explicit cmaes(const strategy_setup& setup)
      : genes_{*setup.genes},
        n_{genes_.size()},
        most_rows_{setup.population != 0 ? setup.population : setup.most_rows},
        left_{setup.budget},
        size_{setup.population != 0 ? setup.population : usual_size(n_)},
        distribution_{least_steps(genes_), size_} {
    std::vector<double> mean(n_, 0.5);
    for (std::size_t j = 0; j < setup.start.size(); ++j)
      mean[j] = to_unit(j, setup.start[j]);
    distribution_.restart(std::move(mean), first_sigma, size_);
  }

  [[nodiscard]] std::size_t batch_size() const override { return size_; }

  void propose(double* rows, std::size_t count, island_stream& random) override {
    proposed_.assign(count * n_, 0);
    std::vector<double> point(n_);
    for (std::size_t i = 0; i < count; ++i) {
      distribution_.sample(point, random);
      for (std::size_t j = 0; j < n_; ++j) {
        const double gene = genes_.low()[j] + point[j] * genes_.width(j);
        proposed_[i * n_ + j] = gene;
        rows[i * n_ + j] = genes_.clamp(j, gene);
      }
    }
  }

  void learn(const double* rows, std::span<const fitness> results, island_stream& random) override {
    left_ -= results.size();
    std::vector<sample> samples;
    samples.reserve(results.size() + 1);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const double* row = rows + i * n_;
      const bool injected =
          proposed_.size() <= i * n_ || !std::equal(row, row + n_, &proposed_[i * n_]);
      samples.push_back({results[i], i, row, injected});
    }
    if (!guest_.empty())
      samples.push_back({guest_result_, samples.size(), guest_.data(), true});
    std::sort(samples.begin(), samples.end());
    samples.resize(size_);

    const fitness best = samples.front().result;
    stalled_ = best < run_best_ ? 0 : stalled_ + 1;
    run_best_ = std::min(run_best_, best);
    flat_ = indistinct(best, samples[size_ * 3 / 4].result) ? flat_ + 1 : 0;
    const bool stuck = best == failed || flat_ > 3 || stalled_ > 50 + 30 * n_ / size_;
    if (stuck || !adapt(samples))
      restart(random);
    guest_.clear();
  }

  void welcome(const double* genes, fitness result) override {
    guest_.assign(genes, genes + n_);
    guest_result_ = result;
  }

  void save(cereal::PortableBinaryOutputArchive& archive) const override { fields(*this, archive); }

  void load(state_reader& archive, std::uint64_t left, std::uint64_t asked) override {
    const std::uint64_t first_size = size_;
    const std::uint64_t largest_size =
        std::max(first_size, std::min<std::uint64_t>(most_rows_, left_));
    fields(*this, archive);
    require_sound(left <= left_ && size_ >= first_size && size_ <= largest_size);
    require_sound(distribution_.is_whole() && (guest_.empty() || guest_.size() == n_));
    require_sound(asked <= proposed_.size() / n_);
    distribution_.set_population(size_);
  }

 private:
  static constexpr double first_sigma = 0.2;

  struct sample {
    fitness result;
    std::size_t arrival;  // Breaks ties.
    const double* genes;
    bool injected;

    auto operator<=>(const sample&) const = default;
  };

  static void fields(auto& self, auto& archive) {
    archive(self.left_, self.size_, self.distribution_, self.stalled_, self.flat_, self.run_best_,
            self.proposed_, self.guest_, self.guest_result_);
  }

  static std::size_t usual_size(std::size_t n) {
    return std::max(least_batch, 4 + static_cast<std::size_t>(3 * std::log(n)));
  }

  static std::vector<double> least_steps(const genome& genes) {
    std::vector<double> steps(genes.size());
    for (std::size_t j = 0; j < genes.size(); ++j)
      steps[j] = cma_distribution::least_step(genes, j);
    return steps;
  }

  [[nodiscard]] double to_unit(std::size_t j, double gene) const {
    return (gene - genes_.low()[j]) / genes_.width(j);
  }

  void restart(island_stream& random) {
    // A population is of no use unless the budget gives it some generations.
    if (2 * size_ <= std::min<std::uint64_t>(most_rows_, left_ / 50))
      size_ *= 2;
    std::vector<double> mean(n_);
    for (double& entry : mean)
      entry = random.uniform();
    distribution_.restart(std::move(mean), first_sigma, size_);
    stalled_ = flat_ = 0;
    run_best_ = failed;
  }

  /// Learns from samples that are sorted, best first. Returns false once the run has converged.
  bool adapt(std::span<const sample> samples) {
    std::vector<double> points(size_ * n_);
    std::vector<cma_distribution::ranked_point> ranked(size_);
    for (std::size_t rank = 0; rank < size_; ++rank) {
      for (std::size_t j = 0; j < n_; ++j)
        points[rank * n_ + j] = to_unit(j, samples[rank].genes[j]);
      ranked[rank] = {&points[rank * n_], samples[rank].injected};
    }
    return distribution_.adapt(ranked);
  }

  const genome& genes_;
  const std::size_t n_;
  const std::size_t most_rows_;

  std::uint64_t left_;
  std::uint64_t size_;
  cma_distribution distribution_;
  std::uint64_t stalled_ = 0;  // These two count generations since the last restart.
  std::uint64_t flat_ = 0;
  fitness run_best_ = failed;
  std::vector<double> proposed_;  // The batch in flight, before clamping.
  std::vector<double> guest_;
  fitness guest_result_ = failed;
};

}  // namespace

std::unique_ptr<strategy> make_cmaes(const strategy_setup& setup) {
  return std::make_unique<cmaes>(setup);
}

}  // namespace troupe::search
