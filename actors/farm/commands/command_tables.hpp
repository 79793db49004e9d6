#pragma once

#include <troupe/settings.hpp>

#include "actors/farm/commands/command.hpp"

namespace troupe::farm {

/// The commands of a job file's `command` tables, over `defaults`. Throws `input_error`, also for
/// a dependency that is unknown or part of a cycle.
command_list read_tables(const value::list& tables, const command& defaults);

}  // namespace troupe::farm
