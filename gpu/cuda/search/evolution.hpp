#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "gpu/cuda/work.hpp"
#include "gpu/search/search_types.hpp"
#include "gpu/sort/key_order.hpp"

// The kernels of L-SHADE (Tanabe and Fukunaga, 2014), around an objective that is compiled later.
//
// Members, trials and the archive all name rows of one pool of genes. So selection, ranking and
// shrinking move row numbers, and a point is written only when it is bred.

namespace troupe::gpu {

struct device_axis {
  /// The gene of an integer or a choice is a real number, so that differences stay meaningful.
  [[nodiscard]] TROUPE_HOST_DEVICE bool is_discrete() const {
    return kind == axis_kind::integer || kind == axis_kind::choice;
  }

  [[nodiscard]] TROUPE_HOST_DEVICE double clamp(double x) const {
    return x < low ? low : x > high ? high : x;
  }

  /// Adding 0 turns -0 into 0.
  [[nodiscard]] TROUPE_HOST_DEVICE double coordinate(double gene) const {
    return is_discrete() ? clamp(::round(gene)) + 0.0 : gene;
  }

  double low;
  double high;
  unsigned first_choice;  ///< In `population::choices`.
  axis_kind kind;
};

/// A lower cost is better. After a failure, both the cost and the violation are NaN.
struct member {
  double cost;
  double violation;
  std::uint64_t id;
  std::uint64_t row;
};

/// A place for a parent that was beaten.
struct archive_place {
  unsigned row;
  unsigned filled;
};

/// How one trial is bred. The numbers are rows.
struct recipe {
  double scale;
  double crossover;
  unsigned row, parent, leader, added, subtracted;
  unsigned forced_gene;
};

constexpr unsigned remembered_generations = 6;

/// The means of the settings that succeeded lately, and what else is carried along.
struct adaptation {
  double scales[remembered_generations];
  double crossovers[remembered_generations];
  std::uint64_t next;
  std::uint64_t failures;
};

/// Sums over successful trials, each weighted by its gain.
struct tally {
  double scale, scale_squared, crossover, crossover_squared;
  std::uint64_t failures;
};

/// A search's arrays in device memory.
struct population {
  unsigned dimensions;
  unsigned capacity;
  bool maximize;
  std::uint64_t seed;
  device_axis* axes;
  double* choices;
  double* genes;    ///< `3 * capacity` rows.
  member* members;  ///< The best first.
  member* survivors;
  archive_place* archive;
  unsigned* spare_rows;
  recipe* recipes;
  adaptation* memory;
  double* points;  ///< The trials as the objective reads them, one coordinate after another.
  double* values;
  double* violations;  ///< Null without constraints.
  double* cost_keys;
  double* violation_keys;
  std::int64_t* ranking;
  tally* tallies;  ///< One for each block of members.
};

struct generation {
  std::uint64_t number;
  std::uint64_t first_id;
  unsigned members;
  unsigned trials;  ///< One for each of the best members.
  unsigned starts;  ///< In generation 0, the trials whose genes are in their rows already.
  unsigned next_members;
};

/// The distance between a point's coordinates, which keeps a warp's reads aligned.
TROUPE_HOST_DEVICE constexpr unsigned point_stride(unsigned count) {
  return (count + 31) / 32 * 32;
}

/// Writes the trials to their rows and to `points`.
void breed_trials(stream_work& work, const population& all, const generation& now);

/// Lets the evaluated trials replace their parents, and ranks and shrinks the population.
void select_survivors(stream_work& work, const population& all, const generation& now,
                      generation_record* record);

/// Copies the rows that the first `count` items name to `points`, one row after another.
template <class Item>
void gather_rows(stream_work& work, const population& all, const Item* items, unsigned count);

/// Turns points that lie `row_stride` apart into the objective's layout.
void spread_points(stream_work& work, const double* rows, std::size_t row_stride,
                   std::size_t dimensions, unsigned count, double* points);

}  // namespace troupe::gpu
