#pragma once

#include "apps/troupe/commands/commands.hpp"

namespace troupe::apps {

/// Reads the flags and the job file. It prints nothing and needs no other rank.
/// Throws `input_error`.
request read_command_line(int count, const char* const* given);

}  // namespace troupe::apps
