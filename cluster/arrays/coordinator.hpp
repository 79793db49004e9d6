#pragma once

#include "cluster/arrays/array.hpp"

namespace troupe::arrays {

/// Spawns this rank's actor for the array's broadcasts, reductions and balancing.
caf::actor spawn_coordinator(std::shared_ptr<array> whole);

}  // namespace troupe::arrays
