#pragma once

#include <optional>
#include <string>

#include "actors/job/plan/plan.hpp"
#include "actors/job/report/digest.hpp"

namespace troupe::report {

/// What a page says about a run, besides what was recorded.
struct run_facts {
  const job& wanted;
  const std::vector<jobs::planned_actor>& plan;
  const job_result& result;
  const std::optional<failure>& problem;
  double seconds = 0;  ///< Of the recording.
};

/// One HTML document without scripts or references to other files.
std::string render_page(const run_facts& run, const digest& ranks);

}  // namespace troupe::report
