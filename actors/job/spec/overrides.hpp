#pragma once

#include <string>
#include <vector>

#include <troupe/job.hpp>

namespace troupe::jobs {

/// Applies `KEY=VALUE` assignments in order, as `--set` does, and then loads the job's plug-ins.
/// `plugins_at` is where the job listed them. Throws `input_error`.
void apply_overrides(job& target, const std::vector<std::string>& overrides, place plugins_at = {});

}  // namespace troupe::jobs
