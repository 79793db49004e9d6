// CMA-ES that runs on a model of the objective, in the manner of lq-CMA-ES (Hansen, 2019) and
// DTS-CMA-ES (Bajer et al., 2019). Results only feed the model, so they may come in any order and
// from anywhere. The better the model has foreseen them, the more generations run on it.
//
// The constants in this folder were chosen on the functions of `scripts/bench search --cases
// tuning`.

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include <cereal/archives/portable_binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/vector.hpp>

#include "actors/evolve/search/strategies/strategy.hpp"
#include "actors/evolve/search/surrogate/local_model.hpp"

namespace troupe::search {
namespace {

constexpr fitness no_forecast = 0;

/// What the model expected of a proposal, and what came of it.
struct verdict {
  fitness expected = failed;
  fitness result = failed;

  void serialize(auto& archive) { archive(expected, result); }
};

/// Kendall's rank correlation, from -1 to 1.
double agreement(std::span<const verdict> verdicts) {
  const auto sign = [](fitness a, fitness b) { return a < b ? 1 : a > b ? -1 : 0; };
  double sum = 0;
  double pairs = 0;
  for (std::size_t i = 0; i < verdicts.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j, ++pairs) {
      sum += sign(verdicts[i].expected, verdicts[j].expected) *
             sign(verdicts[i].result, verdicts[j].result);
    }
  }
  return sum / pairs;
}

class surrogate final : public strategy {
 public:
  explicit surrogate(const strategy_setup& setup)
      : genes_{*setup.genes},
        size_{setup.streaming         ? 1
              : setup.population != 0 ? setup.population
                                      : least_batch} {
    distribution_.restart(setup.start.empty() ? site(layout_.size(), 0.5)
                                              : layout_.site_of(setup.start.data()));
  }

  [[nodiscard]] std::size_t batch_size() const override { return size_; }

  void propose(double* rows, std::size_t count, island_stream& random) override {
    const bool lost = std::ranges::all_of(seen_, [](auto& each) { return each.result == failed; });
    if (lost && (!seen_.empty() || layout_.size() == 0)) {
      genes_.spread(rows, count, random);
      return;
    }
    // A model is never saved, so each batch but the small ones of a stream gets a new one.
    if (seen_.size() >= least_batch && (!model_ || size_ > 1 || unmodelled_ >= refit_interval()))
      refit(random);
    for (std::size_t i = 0; i < count; ++i) {
      const site chosen = next_site(random);
      layout_.write_genes(chosen, rows + i * genes_.size());
      pending_.push_back({layout_.site_of(rows + i * genes_.size()),
                          model_ ? model_->expected_result(chosen) : no_forecast});
    }
    if (pending_.size() > most_seen)
      pending_.erase(pending_.begin(), pending_.end() - most_seen);
  }

  void learn(const double* rows, std::span<const fitness> results,
             island_stream& /*random*/) override {
    for (std::size_t i = 0; i < results.size(); ++i) {
      welcome(rows + i * genes_.size(), results[i]);
      const auto proposal = std::ranges::find(pending_, seen_.back().at, &observation::at);
      if (proposal != pending_.end()) {
        judge({proposal->result, results[i]});
        pending_.erase(proposal);
        credit_ = std::min(credit_ + pace(), most_credit);
      } else if (std::ranges::min_element(seen_, {}, &observation::result) == seen_.end() - 1) {
        // It was not proposed here, so the distribution may be far from it.
        distribution_.centre_on(seen_.back().at);
      }
    }
    if (size_ > 1)
      pending_.clear();
  }

  void welcome(const double* genes, fitness result) override {
    if (seen_.size() == most_seen) {
      const auto older = std::span{seen_}.first(most_seen / 2);
      seen_.erase(seen_.begin() +
                  (std::ranges::max_element(older, {}, &observation::result) - older.begin()));
    }
    seen_.push_back({layout_.site_of(genes), result});
    ++unmodelled_;
    ++since_descent_;
  }

  void save(cereal::PortableBinaryOutputArchive& archive) const override { fields(*this, archive); }

  void load(state_reader& archive, std::uint64_t /*left*/, std::uint64_t /*asked*/) override {
    fields(*this, archive);
    const auto is_site = [&](const observation& each) { return layout_.has(each.at); };
    require_sound(std::ranges::all_of(seen_, is_site) && std::ranges::all_of(pending_, is_site));
    require_sound(seen_.size() <= most_seen && credit_ <= most_credit && std::abs(trust_) <= 1);
  }

 private:
  static constexpr std::size_t most_seen = 1024;
  static constexpr double most_credit = 32;

  static void fields(auto& self, auto& archive) {
    archive(self.distribution_, self.seen_, self.pending_, self.verdicts_, self.kernel_,
            self.trust_, self.credit_, self.unmodelled_, self.since_descent_, self.converged_);
  }

  /// A fit takes cubic time, so a large model waits for a few results.
  [[nodiscard]] std::size_t refit_interval() const {
    return 1 + std::min(seen_.size(), local_model::capacity(layout_.size())) / 80;
  }

  /// From 0 for a model that is little better than chance, to 1 for one that is always right.
  [[nodiscard]] double confidence() const {
    constexpr double poor = 0.4;
    constexpr double good = 0.9;
    return std::clamp((trust_ - poor) / (good - poor), 0.0, 1.0);
  }

  /// Generations on the model for each result.
  [[nodiscard]] double pace() const {
    constexpr double slowest = 0.1;
    constexpr double fastest = 1.2;
    return slowest * std::pow(fastest / slowest, confidence());
  }

  void judge(verdict added) {
    if (added.expected == no_forecast)
      return;
    verdicts_.push_back(added);
    if (verdicts_.size() < least_batch)
      return;
    trust_ += 0.4 * (agreement(verdicts_) - trust_);
    verdicts_.clear();
  }

  void restart(island_stream& random) {
    site centre(layout_.size());
    for (double& entry : centre)
      entry = 0.1 + 0.8 * random.uniform();
    distribution_.restart(centre);
    seen_.clear();
    model_.reset();
    kernel_ = {};
    trust_ = first_trust;
    credit_ = 0;
    converged_ = false;
  }

  void refit(island_stream& random) {
    if (converged_)
      return restart(random);
    // A small model can afford more steps for its kernel.
    const std::size_t known = std::min(seen_.size(), local_model::capacity(layout_.size()));
    const std::size_t tries = std::min<std::size_t>(std::exchange(unmodelled_, 0), 16) *
                              (known <= 64    ? 6
                               : known <= 128 ? 3
                                              : 1) /
                              2;
    model_.emplace(layout_, distribution_, seen_, kernel_, std::max<std::size_t>(tries, 1), random);
    if (model_->is_flat())
      return restart(random);
    share_ = size_ > 1 ? credit_ / static_cast<double>(size_) : credit_;
    due_ = size_ > 1 ? 0.5 : due_;
    minimum_ = model_->leader();
    descended_ = since_descent_ >= least_batch && layout_.coordinates() > 0;
    if (descended_) {
      since_descent_ = 0;
      const local_model::descent found = model_->descend();
      minimum_ = found.minimum;
      follow_curvature(found);
    }
  }

  /// CMA-ES alone would take hundreds of generations to learn the shape that the model shows.
  void follow_curvature(const local_model::descent& found) {
    constexpr double rate = 0.22;
    const double steepest = found.curvatures.maxCoeff();
    if (!(steepest > 0))
      return;
    const Eigen::ArrayXd logs = found.curvatures.array().max(steepest / 50).log();
    const Eigen::ArrayXd factors = (rate * confidence() * (logs.mean() - logs)).exp();
    const std::size_t n = layout_.coordinates();
    converged_ |= !distribution_.normal().stretch({found.axes.data(), n * n}, {factors.data(), n});
  }

  /// Samples, best first by the model.
  std::vector<site_distribution::ranked_site> ranked_samples(std::size_t count, bool with_minimum,
                                                             island_stream& random) const {
    std::vector<site_distribution::ranked_site> samples;
    std::vector<std::pair<local_model::forecast, std::size_t>> order;
    while (samples.size() < count) {
      samples.push_back(with_minimum && samples.empty()
                            ? site_distribution::ranked_site{minimum_, true}
                            : distribution_.sample(random));
      order.emplace_back((*model_)(samples.back().at), order.size());
    }
    std::ranges::sort(order);
    std::vector<site_distribution::ranked_site> ranked;
    ranked.reserve(count);
    for (const auto& [forecast, index] : order)
      ranked.push_back(std::move(samples[index]));
    return ranked;
  }

  [[nodiscard]] bool is_new(const site& at) const {
    const site point = layout_.rounded(at);
    return std::ranges::find(seen_, point, &observation::at) == seen_.end() &&
           std::ranges::find(pending_, point, &observation::at) == pending_.end();
  }

  site next_site(island_stream& random) {
    if (!model_)
      return distribution_.sample(random).at;
    const double spent = std::min(share_, credit_);
    credit_ -= spent;
    for (due_ += spent; due_ >= 1 && !converged_; --due_)
      converged_ = !distribution_.adapt(ranked_samples(distribution_.population(), true, random));
    if (std::exchange(descended_, false) && is_new(minimum_))
      return minimum_;
    // To choose among many would narrow the points down, and starve the model.
    const auto count = static_cast<std::size_t>(2 + 5 * confidence());
    constexpr std::size_t most_samples = 40;
    for (std::size_t drawn = 0; drawn < most_samples; drawn += count) {
      for (const site_distribution::ranked_site& each : ranked_samples(count, false, random)) {
        if (is_new(each.at))
          return each.at;
      }
    }
    // On a grid, all the points nearby have been tried.
    converged_ = true;
    return distribution_.sample(random).at;
  }

  static constexpr double first_trust = 0.4;

  const genome& genes_;
  const std::size_t size_;
  const site_layout layout_{genes_};

  site_distribution distribution_{layout_};
  std::vector<observation> seen_;     // Since the last restart.
  std::vector<observation> pending_;  // With the results that the model expects.
  std::vector<verdict> verdicts_;
  gaussian_process::kernel kernel_;
  double trust_ = first_trust;  // The recent agreement of the model and the results.
  double credit_ = 0;           // Generations that the results have earned.
  std::uint64_t unmodelled_ = 0;
  std::uint64_t since_descent_ = 0;
  bool converged_ = false;

  std::optional<local_model> model_;
  site minimum_;
  bool descended_ = false;  // `minimum_` has yet to be proposed.
  double share_ = 0;        // Of the credit, for each proposal.
  double due_ = 0;
};

}  // namespace

std::unique_ptr<strategy> make_surrogate(const strategy_setup& setup) {
  return std::make_unique<surrogate>(setup);
}

}  // namespace troupe::search
