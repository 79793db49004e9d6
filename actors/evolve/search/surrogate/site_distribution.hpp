#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "actors/evolve/search/state_reader.hpp"
#include "actors/evolve/search/surrogate/layout.hpp"

namespace troupe::search {

/// Where the surrogate looks: CMA-ES's distribution for the coordinates, and a probability for each
/// word of a choice.
class site_distribution {
 public:
  struct ranked_site {
    site at;
    bool injected = false;
  };

  explicit site_distribution(const site_layout& layout)
      : layout_{layout},
        n_{layout.coordinates()},
        population_{
            static_cast<std::size_t>(8 + 6 * std::log(std::max<std::size_t>(layout.size(), 1)))} {
    if (n_ > 0)
      normal_.emplace(layout.least_steps(), population_);
    for (std::size_t k = n_; k < layout.size(); ++k)
      chances_.emplace_back(layout.choices(k));
  }

  [[nodiscard]] std::size_t population() const { return population_; }

  /// Only for a space with coordinates.
  cma_distribution& normal() { return *normal_; }
  [[nodiscard]] const cma_distribution& normal() const { return *normal_; }

  void restart(const site& centre) {
    constexpr double first_sigma = 0.2;
    if (normal_)
      normal_->restart({centre.data(), centre.data() + n_}, first_sigma, population_);
    for (std::vector<double>& chances : chances_)
      std::ranges::fill(chances, 1 / static_cast<double>(chances.size()));
  }

  void centre_on(const site& centre) {
    if (normal_)
      normal_->move_to({centre.data(), n_});
  }

  /// One that falls outside the cube is moved to its surface.
  ranked_site sample(island_stream& random) const {
    ranked_site drawn{site(layout_.size())};
    const auto coordinates = std::span{drawn.at}.first(n_);
    if (normal_)
      normal_->sample(coordinates, random);
    for (double& each : coordinates) {
      drawn.injected |= !(each >= 0 && each <= 1);
      each = each > 0 ? std::min(each, 1.0) : 0;
    }
    // No word is given up for good, since another may win once the coordinates have moved.
    const double doubt = 0.6 / static_cast<double>(std::max<std::size_t>(chances_.size(), 1));
    for (std::size_t k = 0; k < chances_.size(); ++k) {
      const std::vector<double>& chances = chances_[k];
      std::size_t word = 0;
      for (double left = random.uniform(); word + 1 < chances.size() && left >= chances[word];)
        left -= chances[word++];
      drawn.at[n_ + k] =
          static_cast<double>(random.chance(doubt) ? random.below(chances.size()) : word);
    }
    return drawn;
  }

  /// The site with its coordinates in the form in which their distribution is standard.
  [[nodiscard]] site standardized(const site& from) const {
    site standard = from;
    if (normal_)
      normal_->standardize(from.data(), std::span{standard}.first(n_));
    for (double& each : standard)
      each = std::isnan(each) ? 0 : std::clamp(each, -1e30, 1e30);
    return standard;
  }

  /// Learns from a population, best first. Returns false once the coordinates have converged.
  bool adapt(std::span<const ranked_site> ranked) {
    constexpr double rate = 0.12;
    const auto leaders = ranked.first(population_ / 4);
    for (std::size_t k = 0; k < chances_.size(); ++k) {
      for (double& chance : chances_[k])
        chance *= 1 - rate;
      for (const ranked_site& leader : leaders) {
        chances_[k][static_cast<std::size_t>(leader.at[n_ + k])] +=
            rate / static_cast<double>(leaders.size());
      }
    }
    std::vector<cma_distribution::ranked_point> points;
    for (const ranked_site& each : ranked.first(population_))
      points.push_back({each.at.data(), each.injected});
    constexpr double least_spread = 1e-7;
    return !normal_ || (normal_->adapt(points) && normal_->spread() > least_spread);
  }

  void save(auto& archive) const {
    archive(chances_);
    if (normal_)
      archive(*normal_);
  }

  void load(state_reader& archive) {
    const auto sizes = chances_;
    archive(chances_);
    if (normal_)
      archive(*normal_);
    require_sound(std::ranges::equal(sizes, chances_, {}, std::ranges::size, std::ranges::size) &&
                  (!normal_ || normal_->is_whole()));
  }

 private:
  const site_layout& layout_;
  std::size_t n_;
  std::size_t population_;
  std::optional<cma_distribution> normal_;
  std::vector<std::vector<double>> chances_;
};

}  // namespace troupe::search
