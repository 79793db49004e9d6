#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

// What a search on a GPU takes and gives. The CUDA library shares these with the rest of Troupe.

namespace troupe::gpu {

enum class axis_kind : std::uint8_t { real, log, integer, choice };

/// One coordinate of a point. Both bounds are included.
struct search_axis {
  axis_kind kind = axis_kind::real;
  double low = 0;
  double high = 0;
  /// For a choice, what each alternative means in an expression. A point holds the index, so the
  /// bounds are not read.
  std::vector<double> choices;
};

struct search_settings {
  std::vector<search_axis> axes;
  bool maximize = false;
  std::uint64_t seed = 0;
  std::uint64_t evaluations = 0;  ///< The budget, which is never exceeded.
  /// The size of the first generation, at least 4. With 0 it is chosen from the budget.
  std::size_t population = 0;
  std::vector<std::vector<double>> starts;  ///< Evaluated first, exactly as given.
};

/// Where a search stood after one generation. The counts include the generations before.
struct generation_record {
  std::uint64_t evaluations = 0;
  std::uint64_t failures = 0;  ///< Points at which the objective or a constraint was NaN.
  std::uint64_t best_id = 0;   ///< The evaluation that found the best point, counted from 0.
  double best_value = std::numeric_limits<double>::quiet_NaN();  ///< NaN while all have failed.
  double best_violation = 0;  ///< Above 0 while no point has met the constraints.
};

struct search_progress : generation_record {
  std::uint64_t generations = 0;
  std::vector<double> best_x;  ///< Empty until an evaluation has succeeded.
};

/// All that one generation evaluated.
struct evaluated_points {
  std::uint64_t first = 0;     ///< The id of the first point.
  std::vector<double> points;  ///< One after another.
  std::vector<double> values;
  std::vector<double> violations;  ///< The sum of the positive constraints. Empty without any.
};

}  // namespace troupe::gpu
