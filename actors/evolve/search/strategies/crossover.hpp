#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace troupe::search {

/// How differential evolution makes one trial. Its genes are the parent's, or else those of
/// `parent + pull * (leader - parent) + scale * (plus - minus)`.
struct trial_recipe {
  std::uint32_t parent;  // These four are rows of the population.
  std::uint32_t leader;
  std::uint32_t plus;
  std::uint32_t minus;
  std::uint32_t forced;   ///< The gene that always changes.
  std::uint32_t rate;     ///< Each other gene changes with this chance in `full_rate`.
  std::size_t first_die;  ///< Where its genes' random bytes begin.
  double pull;
  double scale;

  static constexpr std::uint32_t full_rate = 128;
};

struct crossover_work {
  std::span<const trial_recipe> recipes;
  const std::byte* dice;
  const double* population;
  const double* low;
  const double* high;
  std::size_t stride;  ///< Of the population and the bounds: `genes`, padded to whole lines.
  std::size_t genes;
  double* trials;  ///< Rows of `genes`. The last one's padding is written too.
};

/// Writes one trial for each recipe. A gene that would cross a bound goes halfway to it.
using crossover_kernel = void (*)(const crossover_work&);

/// The kernels that this processor can run, widest first. All give the same bits.
std::vector<crossover_kernel> crossover_kernels();

}  // namespace troupe::search
