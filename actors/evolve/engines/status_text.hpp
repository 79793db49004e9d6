#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "actors/evolve/engines/problem.hpp"
#include "base/core/messages.hpp"

namespace troupe::engines {

/// Such as "evaluation 3 at a=1, b=red: REASON". A point of many parameters is cut short.
std::string failure_text(const search_space& space, std::uint64_t number,
                         std::span<const double> point, std::string_view reason);

/// Such as "Minimizing over 2 parameters with cmaes on the CPU: 200 evaluations, seed 7".
std::string opening_line(const problem& spec, std::string_view algorithm, std::string_view where);

/// Such as "40/200 evaluations, 2 failed, best 0.25, 12 s".
std::string progress_line(const problem& spec, const search_status& now, double seconds);

/// The value, and a line for each parameter.
std::string best_text(const problem& spec, const best_point& best);

/// Such as "200 evaluations, 2 failed, seed 7, stopped by budget".
std::string closing_line(const problem& spec, const search_status& end, std::uint64_t pruned,
                         std::string_view stopped_by);

}  // namespace troupe::engines
