#pragma once

#include <string>
#include <vector>

#include <troupe/job.hpp>

#include "actors/job/plan/plan.hpp"

namespace troupe::apps {

/// One line for `--json`. Where actors report the same field, the top level has the first actor's.
std::string render_json(const job& work, const job_result& result);

/// The job for Graphviz: streams are solid arrows, and calls are dashed.
std::string render_graph(const std::vector<jobs::planned_actor>& plan);

}  // namespace troupe::apps
