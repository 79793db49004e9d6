#pragma once

#include <functional>
#include <optional>
#include <vector>

#include <troupe/evolve.hpp>

#include "actors/evolve/engines/space_settings.hpp"
#include "gpu/expression/program.hpp"

namespace troupe::engines {

std::vector<parameter> evolve_parameters();

/// The checked settings of an `evolve` actor.
struct problem : declared_space {
  /// Throws `input_error`.
  problem(const settings& given, std::uint64_t seed);

  optimizer_options options;

  /// Without one, another actor evaluates.
  std::optional<gpu::expression::program> objective;

  /// Each is met where it is at most 0.
  std::vector<gpu::expression::program> constraints;

  std::optional<double> target;
  std::optional<std::uint64_t> stall;
  std::optional<double> wall_time;
  std::function<bool(const search_status&)> stop;
};

/// The `check` of the kind.
void check_evolve(const settings& given);

}  // namespace troupe::engines
