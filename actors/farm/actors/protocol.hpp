#pragma once

#include "actors/job/run/typed.hpp"

namespace troupe::farm {

using starting_atom = caf::atom_constant<caf::atom("starting")>;
using output_atom = caf::atom_constant<caf::atom("output")>;
using printed_atom = caf::atom_constant<caf::atom("printed")>;
using closed_atom = caf::atom_constant<caf::atom("closed")>;

/// A number is a command's position in the list, and a second one that of its attempt.
using farm_handle = jobs::tick_receiver::extend<
    // From a task, which waits for the answer: may its command start? Not during a checkpoint,
    // or after a halt.
    caf::replies_to<starting_atom, std::uint32_t, std::uint32_t>::with<bool>,
    // Likewise: here is some of its standard output and standard error.
    caf::replies_to<output_atom, std::uint32_t, std::uint32_t, std::string,
                    std::string>::with<bool>,
    // From the farm's writer thread.
    caf::reacts_to<printed_atom, std::uint32_t>, caf::reacts_to<closed_atom>>;

}  // namespace troupe::farm
