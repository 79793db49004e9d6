#pragma once

// The key `after`, by which an actor starts only once others are done.

#include <vector>

#include "actors/job/plan/plan.hpp"

namespace troupe::jobs {

/// Whether `after` orders the actors of this kind, and is not a parameter of its own.
bool takes_after(const kind& type);

/// Fills in `planned_actor::after`, once streams and calls are connected. Throws `input_error`.
void plan_order(const job& wanted, std::vector<planned_actor>& plan);

/// Whether one actor waits for the other, directly or through others.
bool starts_after(const std::vector<planned_actor>& plan, std::size_t later, std::size_t earlier);

/// Whether any actor waits for this one.
bool is_awaited(const std::vector<planned_actor>& plan, std::size_t actor);

}  // namespace troupe::jobs
