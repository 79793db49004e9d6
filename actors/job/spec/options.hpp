#pragma once

#include <algorithm>

#include <troupe/job.hpp>

namespace troupe::jobs {

/// The keys of a `[job]` table.
std::vector<parameter> job_parameters();

/// Applies the keys of a `[job]` or a `[runtime]` table, and leaves the other options as they are.
/// Throws `input_error`.
void apply_table(job_options& options, value::table given);
void apply_table(runtime_options& options, const value::table& given);

/// The options that differ from their defaults, as the table that would set them.
value::table to_table(const job_options& options);
value::table to_table(const runtime_options& options);

/// From the end of a checkpoint that took `last` to the start of the next. Each copies the outputs
/// so far, so at a fixed interval a job's time would grow with the square of its length.
inline runtime_options::seconds checkpoint_interval(const job_options& options,
                                                    runtime_options::seconds last) {
  return options.checkpoint_every.value_or(std::max(runtime_options::seconds{60}, 10 * last));
}

/// Applies `KEY=VALUE` assignments in order, as `--set` does, and then loads the job's plug-ins.
/// `plugins_at` is where the job listed them. Throws `input_error`.
void apply_overrides(job& target, const std::vector<std::string>& overrides, place plugins_at = {});

}  // namespace troupe::jobs
