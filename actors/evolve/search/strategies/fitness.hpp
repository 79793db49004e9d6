#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace troupe::search {

/// An evaluation as one integer, where less is better: feasible points by value, then the others
/// by violation, then failures. These are Deb's feasibility rules. A value loses its last bit.
using fitness = std::uint64_t;

inline constexpr fitness first_infeasible = fitness{1} << 63;
inline constexpr fitness failed = ~fitness{0};

inline fitness fitness_of(double value, double violation) {
  if (std::isunordered(value, violation))
    return failed;
  if (violation > 0)
    return first_infeasible | std::bit_cast<fitness>(violation);
  const auto bits = std::bit_cast<std::int64_t>(value + 0.0);  // The sum turns -0 into 0.
  return (static_cast<fitness>(bits ^ (bits >> 63)) ^ (bits < 0 ? 0 : first_infeasible)) >> 1;
}

/// The value of a feasible point, or the violation of another.
inline double magnitude(fitness rank) {
  if (rank >= first_infeasible)
    return std::bit_cast<double>(rank ^ first_infeasible);
  const fitness bits = rank << 1;
  return std::bit_cast<double>(bits >= first_infeasible ? bits ^ first_infeasible : ~(bits | 1));
}

/// How much was gained. It is small enough for sums of many to stay finite.
inline double improvement(fitness before, fitness after) {
  constexpr double most = 1e290;
  const bool became_feasible = before >= first_infeasible && after < first_infeasible;
  const double gain = magnitude(before) - (became_feasible ? 0 : magnitude(after));
  return gain < most ? gain : most;
}

/// Whether two evaluations differ by no more than rounding would explain.
inline bool indistinct(fitness best, fitness worst) {
  return worst - best <= 16;
}

}  // namespace troupe::search
