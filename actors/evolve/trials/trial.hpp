#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include <troupe/candidate.hpp>

#include "actors/evolve/engines/search_log.hpp"

namespace troupe::engines {

struct trial_result {
  /// One for each objective, all NaN after a failure. A pruned trial has its last score.
  std::vector<double> values;
  double violation = 0;
  std::string reason{};  ///< Why the objective failed, or where it was pruned.
  detail::trial_progress progress{};

  /// The objective was asked, and gave no answer.
  [[nodiscard]] bool is_failure() const { return !reason.empty() && !progress.pruned; }

  /// It breaks a constraint, so the objective was not asked, and it has the worst value.
  [[nodiscard]] bool was_left_out() const { return std::isinf(values[0]) && violation != 0; }

  [[nodiscard]] bool is_success() const { return !is_failure() && !was_left_out(); }

  void serialize(auto& archive) { archive(values, violation, reason, progress); }
};

struct trial {
  std::uint64_t number = 0;
  std::vector<double> x;
  std::optional<trial_result> result{};

  /// Only with a result.
  [[nodiscard]] log_entry entry() const {
    return {number, x, result->values, result->violation, result->reason, result->progress.pruned};
  }
};

}  // namespace troupe::engines
