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
    axis& added = axes_.emplace_back(axis{parameter.type, parameter.low, parameter.high});
    if (grid::fits(parameter))
      added.steps.emplace(parameter);
    const double margin = whole(j) || is_integer(parameter.type) ? 0.5 : 0;
    low_[j] = (added.steps ? 0 : parameter.low) - margin;
    high_[j] = (added.steps ? added.steps->size() - 1 : parameter.high) + margin;
    if (added.logarithmic()) {
      low_[j] = std::log(low_[j]);
      high_[j] = std::log(high_[j]);
    }
    // Neighbouring bounds can have the same logarithm, and the algorithms divide by the width.
    high_[j] = std::max(high_[j], std::nextafter(low_[j], HUGE_VAL));
  }
  are_values_ = count(parameter_type::real) == size() && count_discrete() == 0;
}

std::size_t genome::count(parameter_type wanted) const {
  return static_cast<std::size_t>(std::ranges::count(axes_, wanted, &axis::type));
}

double genome::levels(std::size_t j) const {
  if (whole(j))
    return width(j);
  return is_integer(type(j)) ? axes_[j].high - axes_[j].low + 1 : HUGE_VAL;
}

double genome::gene_of_level(std::size_t j, double level) const {
  return whole(j) ? low_[j] + 0.5 + level : std::log(axes_[j].low + level);
}

std::size_t genome::count_discrete() const {
  std::size_t found = 0;
  for (std::size_t j = 0; j < size(); ++j)
    found += std::isfinite(levels(j)) ? 1 : 0;
  return found;
}

double genome::clamp(std::size_t j, double gene) const {
  return std::clamp(gene, low_[j], high_[j]);
}

double genome::value(std::size_t j, double gene) const {
  if (const std::optional<grid>& steps = axes_[j].steps)
    return steps->at(std::clamp(std::floor(gene + 0.5), 0.0, steps->size() - 1));
  if (type(j) == parameter_type::real)
    return gene;
  // The exponential of a bound's logarithm need not be the bound.
  if (gene <= low_[j] || gene >= high_[j])
    return gene <= low_[j] ? axes_[j].low : axes_[j].high;
  const double number = axes_[j].logarithmic() ? std::exp(gene) : gene;
  return std::clamp(type(j) == parameter_type::log ? number : std::floor(number + 0.5),
                    axes_[j].low, axes_[j].high);
}

double genome::gene(std::size_t j, double value) const {
  if (axes_[j].steps)
    return axes_[j].steps->index_of(value);
  return axes_[j].logarithmic() ? clamp(j, std::log(value)) : value;
}

void genome::decode(const double* genes, double* point) const {
  for (std::size_t j = 0; j < size(); ++j)
    point[j] = value(j, genes[j]);
}

void genome::encode(std::span<const double> point, double* genes) const {
  for (std::size_t j = 0; j < size(); ++j)
    genes[j] = gene(j, point[j]);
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
    gene = this->gene(j, value(j, gene));
    step = std::floor(step);
  }
  if (random.chance(0.5))
    step = -step;
  // No step exceeds half the range, so one of the two directions has room.
  const bool fits = low_[j] <= gene + step && gene + step <= high_[j];
  return clamp(j, fits ? gene + step : gene - step);
}

}  // namespace troupe::search
