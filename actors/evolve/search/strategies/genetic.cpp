// A genetic algorithm in which parents compete with their children. It never treats a choice as
// a number, and starts again when its best has long stood still.

#include <algorithm>
#include <cmath>
#include <utility>

#include <cereal/archives/portable_binary.hpp>
#include <cereal/types/vector.hpp>

#include "actors/evolve/search/state_reader.hpp"
#include "actors/evolve/search/strategies/strategy.hpp"

namespace troupe::search {
namespace {

struct individual {
  fitness result = failed;
  std::vector<double> genes;

  void serialize(auto& archive) { archive(result, genes); }
};

std::size_t suited_size(const strategy_setup& setup) {
  const auto size = static_cast<std::size_t>(std::sqrt(static_cast<double>(setup.budget)) / 2);
  return std::clamp(size, least_batch, std::min<std::size_t>(256, setup.most_rows));
}

class genetic final : public strategy {
 public:
  explicit genetic(const strategy_setup& setup)
      : genes_{*setup.genes},
        size_{setup.population != 0 ? setup.population : suited_size(setup)} {}

  [[nodiscard]] std::size_t batch_size() const override { return size_; }

  void propose(double* rows, std::size_t count, island_stream& random) override {
    if (parents_.empty()) {
      genes_.spread(rows, count, random);
      return;
    }
    for (std::size_t i = 0; i < count; ++i)
      breed(rows + i * genes_.size(), random);
  }

  void learn(const double* rows, std::span<const fitness> results,
             island_stream& /*random*/) override {
    const fitness before = parents_.empty() ? failed : parents_.front().result;
    admit(rows, results);
    stalled_ = parents_.front().result < before ? 0 : stalled_ + 1;
    if (parents_.front().result == failed || stalled_ > 30 + 2 * genes_.size()) {
      parents_.clear();
      stalled_ = 0;
    }
  }

  void welcome(const double* genes, fitness result) override {
    if (!parents_.empty())
      admit(genes, {&result, 1});
  }

  void save(cereal::PortableBinaryOutputArchive& archive) const override {
    archive(parents_, stalled_);
  }

  void load(state_reader& archive, std::uint64_t /*left*/, std::uint64_t /*asked*/) override {
    archive(parents_, stalled_);
    require_sound(parents_.empty() || parents_.size() == size_);
    for (const individual& parent : parents_)
      require_sound(parent.genes.size() == genes_.size());
  }

 private:
  void admit(const double* rows, std::span<const fitness> results) {
    // Newcomers go first and so win ties, which lets the population drift over a plateau.
    parents_.insert(parents_.begin(), results.size(), {});
    for (std::size_t i = 0; i < results.size(); ++i) {
      const double* row = rows + i * genes_.size();
      parents_[i] = {results[i], {row, row + genes_.size()}};
    }
    std::vector<std::pair<fitness, std::size_t>> ranking(parents_.size());
    for (std::size_t i = 0; i < parents_.size(); ++i)
      ranking[i] = {parents_[i].result, i};
    std::sort(ranking.begin(), ranking.end());
    std::vector<individual> survivors(size_);
    for (std::size_t i = 0; i < size_; ++i)
      survivors[i] = std::move(parents_[ranking[i].second]);
    parents_ = std::move(survivors);
  }

  const std::vector<double>& tournament(island_stream& random) const {
    const std::size_t one = random.below(size_);
    return parents_[std::min(one, random.below(size_))].genes;
  }

  void breed(double* child, island_stream& random) const {
    const auto& mother = tournament(random);
    const auto& father = tournament(random);
    const double mutation = 1 / static_cast<double>(genes_.size() + 1);
    for (std::size_t j = 0; j < genes_.size(); ++j) {
      if (genes_.type(j) != parameter_type::choice && random.chance(0.5)) {
        // Blend crossover: its steps shrink as the population closes in.
        const double share = 2 * random.uniform() - 0.5;
        child[j] = genes_.clamp(j, mother[j] + share * (father[j] - mother[j]));
      } else {
        child[j] = random.chance(0.5) ? mother[j] : father[j];
      }
      if (random.chance(mutation))
        child[j] = genes_.mutate(j, child[j], random);
    }
    if (std::equal(mother.begin(), mother.end(), child) ||
        std::equal(father.begin(), father.end(), child)) {
      const std::size_t j = random.below(genes_.size());
      child[j] = genes_.mutate(j, child[j], random);
    }
  }

  const genome& genes_;
  const std::size_t size_;
  std::vector<individual> parents_;  // Best first.
  std::uint64_t stalled_ = 0;
};

}  // namespace

std::unique_ptr<strategy> make_genetic(const strategy_setup& setup) {
  return std::make_unique<genetic>(setup);
}

}  // namespace troupe::search
