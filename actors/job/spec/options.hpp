#pragma once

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

}  // namespace troupe::jobs
