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

/// The best point, a line for each parameter, and why the search ended.
std::string summary_text(const problem& spec, const search_status& end,
                         std::string_view stopped_by);

}  // namespace troupe::engines
