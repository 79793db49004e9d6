// CMA-ES with negative weights, after Hansen's tutorial (2016). Each restart doubles the
// population (Auger and Hansen, 2005). Points that were clamped, replaced or sent by another
// island count as injected solutions (Hansen, 2011). All of it works in the unit cube.

#include <algorithm>
#include <cmath>
#include <compare>
#include <numeric>

#include <cereal/archives/portable_binary.hpp>
#include <cereal/types/vector.hpp>

#include "actors/evolve/search/state_reader.hpp"
#include "actors/evolve/search/strategies/covariance.hpp"
#include "actors/evolve/search/strategies/strategy.hpp"

namespace troupe::search {
namespace {

double squared_length(std::span<const double> vector) {
  return std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0);
}

/// The weights and learning rates that follow from the dimension and the population.
struct rates {
  std::vector<double> weights;  // By rank. The better half's are positive and sum to 1.
  double mass;                  // The number of equal weights that would average as well.
  double sigma_path;
  double damping;
  double shape_path;
  double rank_one;
  double rank_many;

  rates(std::size_t dimensions, std::size_t population) : weights(population) {
    const auto n = static_cast<double>(dimensions);
    for (std::size_t i = 0; i < population; ++i)
      weights[i] = std::log(static_cast<double>(population + 1) / static_cast<double>(2 * (i + 1)));
    const auto good = std::span{weights}.first(population / 2);
    const auto bad = std::span{weights}.subspan(population / 2);
    const double good_sum = std::accumulate(good.begin(), good.end(), 0.0);
    const double bad_sum = -std::accumulate(bad.begin(), bad.end(), 0.0);
    mass = good_sum * good_sum / squared_length(good);
    sigma_path = (mass + 2) / (n + mass + 5);
    damping = 1 + sigma_path + 2 * std::max(0.0, std::sqrt((mass - 1) / (n + 1)) - 1);
    shape_path = (4 + mass / n) / (n + 4 + 2 * mass / n);
    // A diagonal has fewer entries to learn (Ros and Hansen, 2008).
    const double haste = dimensions > covariance::most_correlated ? (n + 2) / 3 : 1;
    rank_one = haste * 2 / ((n + 1.3) * (n + 1.3) + mass);
    rank_many =
        std::min(1 - rank_one, haste * 2 * (mass - 1.75 + 1 / mass) / ((n + 2) * (n + 2) + mass));
    const double bad_mass = bad_sum * bad_sum / squared_length(bad);
    const double bad_total = std::min({1 + rank_one / rank_many, 1 + 2 * bad_mass / (mass + 2),
                                       (1 - rank_one - rank_many) / (n * rank_many)});
    for (double& weight : good)
      weight /= good_sum;
    for (double& weight : bad)
      weight *= bad_total / bad_sum;
  }
};

class cmaes final : public strategy {
 public:
  explicit cmaes(const strategy_setup& setup)
      : genes_{*setup.genes},
        n_{genes_.size()},
        most_rows_{setup.population != 0 ? setup.population : setup.most_rows},
        left_{setup.budget},
        size_{setup.population != 0 ? setup.population : usual_size(n_)},
        mean_(n_, 0.5) {
    for (std::size_t j = 0; j < setup.start.size(); ++j)
      mean_[j] = to_unit(j, setup.start[j]);
  }

  [[nodiscard]] std::size_t batch_size() const override { return size_; }

  void propose(double* rows, std::size_t count, island_stream& random) override {
    proposed_.assign(count * n_, 0);
    std::vector<double> white(n_);
    std::vector<double> step(n_);
    for (std::size_t i = 0; i < count; ++i) {
      for (double& entry : white)
        entry = random.normal();
      shape_.color(white, step);
      for (std::size_t j = 0; j < n_; ++j) {
        const double gene = genes_.low()[j] + (mean_[j] + sigma_ * step[j]) * genes_.width(j);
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
      const bool injected = !std::equal(row, row + n_, &proposed_[i * n_]);
      samples.push_back({results[i], i, row, injected});
    }
    if (!guest_.empty())
      samples.push_back({guest_result_, samples.size(), guest_.data(), true});
    std::sort(samples.begin(), samples.end());
    samples.resize(size_);

    ++age_;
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
    require_sound(mean_.size() == n_ && sigma_path_.size() == n_ && shape_path_.size() == n_);
    require_sound(shape_.is_whole() && (guest_.empty() || guest_.size() == n_));
    require_sound(asked <= proposed_.size() / n_);
    rates_ = {n_, size_};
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
    archive(self.left_, self.size_, self.mean_, self.sigma_, self.shape_, self.sigma_path_,
            self.shape_path_, self.age_, self.stalled_, self.flat_, self.run_best_, self.proposed_,
            self.guest_, self.guest_result_);
  }

  static std::size_t usual_size(std::size_t n) {
    return std::max(least_batch, 4 + static_cast<std::size_t>(3 * std::log(n)));
  }

  [[nodiscard]] double to_unit(std::size_t j, double gene) const {
    return (gene - genes_.low()[j]) / genes_.width(j);
  }

  void restart(island_stream& random) {
    // A population is of no use unless the budget gives it some generations.
    if (2 * size_ <= std::min<std::uint64_t>(most_rows_, left_ / 50))
      size_ *= 2;
    rates_ = {n_, size_};
    for (double& entry : mean_)
      entry = random.uniform();
    sigma_ = first_sigma;
    shape_ = covariance{n_};
    sigma_path_.assign(n_, 0);
    shape_path_.assign(n_, 0);
    age_ = stalled_ = flat_ = 0;
    run_best_ = failed;
  }

  /// Learns from samples that are sorted, best first. Returns false once the run has converged.
  bool adapt(std::span<const sample> samples) {
    const auto n = static_cast<double>(n_);
    const double longest_injected = std::sqrt(n) + 2 * n / (n + 2);
    std::vector<double> step(n_);
    std::vector<double> white(n_);
    std::vector<double> shift(n_);

    // An injected point is no fair sample, so the distribution does not shrink away from it.
    const auto weight_of = [&](std::size_t rank) {
      return samples[rank].injected ? std::max(0.0, rates_.weights[rank]) : rates_.weights[rank];
    };
    double total = 0;
    for (std::size_t rank = 0; rank < size_; ++rank)
      total += weight_of(rank);
    shape_.scale(1 - rates_.rank_one - rates_.rank_many * total);

    for (std::size_t rank = 0; rank < size_; ++rank) {
      for (std::size_t j = 0; j < n_; ++j)
        step[j] = (to_unit(j, samples[rank].genes[j]) - mean_[j]) / sigma_;
      shape_.whiten(step, white);
      const double length = std::sqrt(squared_length(white));
      if (samples[rank].injected && length > longest_injected)
        for (double& entry : step)
          entry *= longest_injected / length;
      const double weight = weight_of(rank);
      if (weight > 0) {
        shape_.add(rates_.rank_many * weight, step);
        for (std::size_t j = 0; j < n_; ++j)
          shift[j] += weight * step[j];
      } else if (length > 0) {
        shape_.add(rates_.rank_many * weight * n / (length * length), step);
      }
    }
    move(shift);
    return renew_shape();
  }

  /// Moves the mean, and adapts the step size and the shape to the path that it has taken.
  void move(std::span<const double> shift) {
    const auto n = static_cast<double>(n_);
    const auto follow = [&](std::vector<double>& path, double rate, std::span<const double> step,
                            bool feed) {
      const double gain = feed ? std::sqrt(rate * (2 - rate) * rates_.mass) : 0;
      for (std::size_t j = 0; j < n_; ++j)
        path[j] = (1 - rate) * path[j] + gain * step[j];
    };
    for (std::size_t j = 0; j < n_; ++j)
      mean_[j] += sigma_ * shift[j];

    std::vector<double> white(n_);
    shape_.whiten(shift, white);
    follow(sigma_path_, rates_.sigma_path, white, true);
    const double expected = std::sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n));
    const double ratio = std::sqrt(squared_length(sigma_path_)) / expected;
    sigma_ *= std::exp(std::min(1.0, rates_.sigma_path / rates_.damping * (ratio - 1)));

    // While the step size is catching up, the shape must not stretch to do its job.
    const double warm = 1 - std::pow(1 - rates_.sigma_path, 2 * static_cast<double>(age_));
    follow(shape_path_, rates_.shape_path, shift, ratio < (1.4 + 2 / (n + 1)) * std::sqrt(warm));
    shape_.add(rates_.rank_one, shape_path_);
  }

  bool renew_shape() {
    double widest = 0;
    for (std::size_t j = 0; j < n_; ++j) {
      double& variance = shape_.variance(j);
      if (genes_.whole(j)) {
        // Samples must still reach the neighbouring whole numbers now and then.
        const double least = 0.2 / genes_.width(j) / sigma_;
        variance = std::max(variance, least * least);
      }
      widest = std::max(widest, std::sqrt(variance));
    }
    sigma_ = std::min(sigma_, 1 / widest);
    if (!(sigma_ * widest > 1e-15))
      return false;
    // The shape changes slowly, and decomposing it takes cubic time.
    const double change = (rates_.rank_one + rates_.rank_many) * static_cast<double>(n_);
    const auto interval = 1 + static_cast<std::uint64_t>(0.5 / change);
    return age_ % interval != 0 || shape_.decompose();
  }

  const genome& genes_;
  const std::size_t n_;
  const std::size_t most_rows_;

  std::uint64_t left_;
  std::uint64_t size_;
  rates rates_{n_, size_};
  std::vector<double> mean_;
  double sigma_ = first_sigma;
  covariance shape_{n_};
  std::vector<double> sigma_path_ = std::vector<double>(n_);
  std::vector<double> shape_path_ = std::vector<double>(n_);
  std::uint64_t age_ = 0;  // These three count generations since the last restart.
  std::uint64_t stalled_ = 0;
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
