#pragma once

// The messages between the instances of a `sort` or `topk`. All else goes through their group.

#include "actors/job/run/typed.hpp"
#include "actors/sort/algorithm/dataset.hpp"

namespace troupe::sort {

using winners_atom = caf::atom_constant<caf::atom("topk_best")>;
using piece_atom = caf::atom_constant<caf::atom("sort_piece")>;
using more_atom = caf::atom_constant<caf::atom("sort_more")>;

using worker_handle = caf::typed_actor<
    // Up the tree of a top-k: the sender's instance, and its winners.
    caf::reacts_to<winners_atom, std::uint64_t, payload>,
    // To the first instance, from one that cannot write the output itself: its next piece.
    caf::reacts_to<piece_atom, std::uint64_t, payload>,
    caf::reacts_to<more_atom>>;  // The first instance is ready for another piece.

}  // namespace troupe::sort

TROUPE_MESSAGE(troupe::sort::payload);
TROUPE_MESSAGE(std::vector<troupe::sort::payload>);
