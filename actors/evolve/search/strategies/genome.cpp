#include "actors/evolve/search/strategies/genome.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace troupe::search {

genome::genome(const search_space& space)
    : low_((space.size() + genes_per_line - 1) / genes_per_line * genes_per_line),
      high_(low_.size()) {
  axes_.reserve(space.size());
  for (const auto& parameter : space) {
    const std::size_t j = axes_.size();
    axes_.push_back({parameter.type, parameter.low, parameter.high});
    const bool log = parameter.type == parameter_type::log;
    const double margin = whole(j) ? 0.5 : 0;
    low_[j] = log ? std::log(parameter.low) : parameter.low - margin;
    high_[j] = log ? std::log(parameter.high) : parameter.high + margin;
    // Neighbouring bounds can have the same logarithm, and the algorithms divide by the width.
    high_[j] = std::max(high_[j], std::nextafter(low_[j], HUGE_VAL));
  }
}

std::size_t genome::count(parameter_type wanted) const {
  return static_cast<std::size_t>(std::ranges::count(axes_, wanted, &axis::type));
}

double genome::clamp(std::size_t j, double gene) const {
  return std::clamp(gene, low_[j], high_[j]);
}

double genome::value(std::size_t j, double gene) const {
  if (type(j) == parameter_type::real)
    return gene;
  // The exponential of a bound's logarithm need not be the bound.
  if (gene <= low_[j] || gene >= high_[j])
    return gene <= low_[j] ? axes_[j].low : axes_[j].high;
  return std::clamp(whole(j) ? std::floor(gene + 0.5) : std::exp(gene), axes_[j].low,
                    axes_[j].high);
}

void genome::decode(const double* genes, double* point) const {
  for (std::size_t j = 0; j < size(); ++j)
    point[j] = value(j, genes[j]);
}

void genome::encode(std::span<const double> point, double* genes) const {
  for (std::size_t j = 0; j < size(); ++j)
    genes[j] = type(j) == parameter_type::log ? clamp(j, std::log(point[j])) : point[j];
}

void genome::spread(double* rows, std::size_t count, island_stream& random) const {
  for (std::size_t j = 0; j < size(); ++j) {
    for (std::size_t i = 0; i < count; ++i) {
      const double share = (static_cast<double>(i) + random.uniform()) / static_cast<double>(count);
      rows[i * size() + j] = clamp(j, low_[j] + share * width(j));
      std::swap(rows[i * size() + j], rows[random.below(i + 1) * size() + j]);
    }
  }
}

double genome::mutate(std::size_t j, double gene, island_stream& random) const {
  const double range = width(j);
  if (type(j) == parameter_type::choice) {
    const double shift = 1 + std::floor(random.uniform() * (range - 1));
    return std::fmod(value(j, gene) + shift, range);
  }
  const double longest = range / 2;
  const double shortest = whole(j) ? 1 : range / 1000;
  double step = shortest * std::pow(longest / shortest, random.uniform());
  if (whole(j)) {
    gene = value(j, gene);
    step = std::floor(step);
  }
  if (random.chance(0.5))
    step = -step;
  // No step exceeds half the range, so one of the two directions has room.
  const bool fits = low_[j] <= gene + step && gene + step <= high_[j];
  return clamp(j, fits ? gene + step : gene - step);
}

}  // namespace troupe::search
