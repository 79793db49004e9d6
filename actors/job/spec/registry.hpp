#pragma once

#include <string>

#include <troupe/job.hpp>
#include <troupe/task_kind.hpp>

namespace troupe::jobs {

/// Loads a shared library whose static initializers call `register_kind`. A library is loaded once,
/// and stays until the process ends. Throws `input_error` at `where`.
void load_plugin(const std::string& path, const place& where);

/// The kind that an actor names. Throws `input_error`.
const kind& kind_of(const actor_spec& actor);

/// The kind that a task's table names, or null. The table need not have been checked.
const task_kind* task_kind_of(const value& task);

}  // namespace troupe::jobs
