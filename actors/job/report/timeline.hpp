#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/trace/trace.hpp"

namespace troupe::report {

using base::trace::nanoseconds;

/// How far this rank's clock is ahead of rank 0's. Both were read before each of several
/// all-gathers. No rank leaves one before all have entered it, which bounds the difference from
/// both sides. The answer is 0 if that is possible, as on one host, and else the middle.
nanoseconds clock_lead(std::span<const nanoseconds> own, std::span<const nanoseconds> first);

/// A file in Chrome's trace-event format is the opening, each rank's events, and the closing.
inline constexpr std::string_view timeline_opening = R"({"traceEvents":[)";

/// `end` is the job's length by this rank's clock, and `pace` turns that clock into rank 0's.
std::string timeline_events(const base::trace::rank_log& log, int rank, nanoseconds end,
                            double pace);

std::string timeline_closing(std::string_view outcome, std::uint64_t dropped);

}  // namespace troupe::report
