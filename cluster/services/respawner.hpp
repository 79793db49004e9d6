#pragma once

#include <caf/response_promise.hpp>

#include <troupe/actors.hpp>

namespace troupe::cluster {

/// Makes the spawn request `order` on `rank`, and again on another whenever its rank has died. The
/// promise gets a handle on this rank that follows the actor.
void spawn_surviving(caf::actor_system& system, int rank, caf::message order, std::string kind,
                     caf::response_promise spawned);

}  // namespace troupe::cluster
