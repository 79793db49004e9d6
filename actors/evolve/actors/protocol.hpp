#pragma once

#include "actors/job/run/typed.hpp"

namespace troupe::engines {

/// From a search to itself: take the next step.
using next_atom = caf::atom_constant<caf::atom("next")>;

/// A search sends candidates to an `evaluation_server`, and gets the evaluations back.
using search_handle =
    jobs::evaluation_client::extend<caf::reacts_to<next_atom>, caf::reacts_to<jobs::tick_atom>>;

}  // namespace troupe::engines
