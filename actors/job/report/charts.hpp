#pragma once

#include <functional>
#include <string>

#include "actors/job/plan/plan.hpp"
#include "actors/job/report/digest.hpp"

/// Each chart is one `<svg>` element, which takes its colours from the page's style sheet.
namespace troupe::report {

/// The share of all threads at work over time, above a row of shades for each group of ranks.
std::string use_chart(const digest& ranks, double seconds);

/// An axis is logarithmic if its values span a factor of 100 and none is negative. A zero then lies
/// at the axis's low end.
std::string curve_chart(const base::trace::curve& curve);

/// With the same axes. There must be a dot.
std::string scatter_chart(const exhibit& shown);

/// A cell for each pair of groups, shaded by the amount that went from the row to the column.
std::string pair_chart(const digest& ranks,
                       const std::function<double(std::size_t from, std::size_t to)>& amount,
                       const std::function<std::string(double)>& text);

/// The actors from left to right, with solid arrows for streams and dashed ones for calls.
std::string actor_chart(const std::vector<jobs::planned_actor>& plan);

}  // namespace troupe::report
