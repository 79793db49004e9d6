#include "actors/evolve/search/strategies/cma_distribution.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace troupe::search {
namespace {

double squared_length(std::span<const double> vector) {
  return std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0);
}

}  // namespace

cma_distribution::rates::rates(std::size_t dimensions, std::size_t population)
    : weights(population) {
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

cma_distribution::cma_distribution(std::vector<double> least_steps, std::size_t population)
    : least_steps_{std::move(least_steps)}, rates_{n_, population} {}

void cma_distribution::restart(std::vector<double> mean, double sigma, std::size_t population) {
  set_population(population);
  mean_ = std::move(mean);
  sigma_ = sigma;
  shape_ = covariance{n_};
  sigma_path_.assign(n_, 0);
  shape_path_.assign(n_, 0);
  age_ = 0;
}

void cma_distribution::sample(std::span<double> point, island_stream& random) const {
  std::vector<double> standard(n_);
  for (double& entry : standard)
    entry = random.normal();
  locate(standard, point);
}

void cma_distribution::standardize(const double* point, std::span<double> standard) const {
  std::vector<double> step(n_);
  for (std::size_t j = 0; j < n_; ++j)
    step[j] = (point[j] - mean_[j]) / sigma_;
  shape_.whiten(step, standard);
}

void cma_distribution::locate(std::span<const double> standard, std::span<double> point) const {
  shape_.color(standard, point);
  for (std::size_t j = 0; j < n_; ++j)
    point[j] = mean_[j] + sigma_ * point[j];
}

bool cma_distribution::stretch(std::span<const double> axes, std::span<const double> factors) {
  std::vector<double> axis(n_);
  for (std::size_t k = 0; k < n_; ++k) {
    shape_.color(axes.subspan(k * n_, n_), axis);
    shape_.add(factors[k] - 1, axis);
  }
  return shape_.decompose();
}

double cma_distribution::spread() const {
  return sigma_ * std::sqrt(shape_.largest_variance());
}

bool cma_distribution::is_whole() const {
  return mean_.size() == n_ && sigma_path_.size() == n_ && shape_path_.size() == n_ &&
         shape_.is_whole();
}

bool cma_distribution::adapt(std::span<const ranked_point> ranked) {
  ++age_;
  const auto n = static_cast<double>(n_);
  const double longest_injected = std::sqrt(n) + 2 * n / (n + 2);
  std::vector<double> step(n_);
  std::vector<double> white(n_);
  std::vector<double> shift(n_);

  // An injected point is no fair sample, so the distribution does not shrink away from it.
  const auto weight_of = [&](std::size_t rank) {
    return ranked[rank].injected ? std::max(0.0, rates_.weights[rank]) : rates_.weights[rank];
  };
  double total = 0;
  for (std::size_t rank = 0; rank < ranked.size(); ++rank)
    total += weight_of(rank);
  shape_.scale(1 - rates_.rank_one - rates_.rank_many * total);

  for (std::size_t rank = 0; rank < ranked.size(); ++rank) {
    for (std::size_t j = 0; j < n_; ++j)
      step[j] = (ranked[rank].x[j] - mean_[j]) / sigma_;
    shape_.whiten(step, white);
    const double length = std::sqrt(squared_length(white));
    if (ranked[rank].injected && length > longest_injected)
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
void cma_distribution::move(std::span<const double> shift) {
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

bool cma_distribution::renew_shape() {
  double widest = 0;
  for (std::size_t j = 0; j < n_; ++j) {
    double& variance = shape_.variance(j);
    if (const double least = least_steps_[j] / sigma_; least > 0)
      variance = std::max(variance, least * least);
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

}  // namespace troupe::search
