#pragma once

#include <functional>
#include <optional>
#include <vector>

#include <troupe/evolve.hpp>

#include "actors/evolve/engines/space_settings.hpp"
#include "gpu/expression/program.hpp"

namespace troupe::engines {

std::vector<parameter> evolve_parameters();

struct known_result {
  std::vector<double> values;  ///< One for each objective.
  double violation = 0;
};

/// The checked settings of an `evolve` actor.
struct problem : declared_space {
  /// Throws `input_error`.
  problem(const settings& given, std::uint64_t seed);

  /// Whether it uses what only a search of trials can do.
  [[nodiscard]] bool needs_trials() const {
    return async || prune || has_history || objectives > 1;
  }

  /// Whether its evaluations are handled one by one, and not a whole generation at a time.
  [[nodiscard]] bool runs_trials() const { return !objective || needs_trials(); }

  /// `value`, `value2` and so on.
  [[nodiscard]] std::vector<std::string> objective_names() const;

  optimizer_options options;

  /// The results of the first starting points, from a warm start. The budget includes them.
  std::vector<known_result> known;

  /// Without one, another actor evaluates.
  std::optional<gpu::expression::program> objective;

  /// Each is met where it is at most 0.
  std::vector<gpu::expression::program> constraints;

  std::size_t objectives = 1;
  bool async = false;
  bool prune = false;
  bool has_history = false;  ///< It has a study or a warm start.

  std::optional<double> target;
  std::optional<std::uint64_t> stall;
  std::optional<double> wall_time;
  std::function<bool(const search_status&)> stop;
};

/// The `check` of the kind.
void check_evolve(const settings& given);

}  // namespace troupe::engines
