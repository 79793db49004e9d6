#pragma once

#include <troupe/job.hpp>

namespace troupe {

/// Registers the kinds `farm` and `tasks`. Calling it again does nothing.
void register_farm_kinds();

/// The job of `troupe farm`: the actor `farm`, and an actor `scheduler` on each rank. Give `farm`
/// its commands before running it. A failed command is no exception; see the report `failed`.
job farm_job();

}  // namespace troupe
