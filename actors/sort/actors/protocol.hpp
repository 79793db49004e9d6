#pragma once

// The messages between the instances of a `sort` or `topk`. All else goes through their group.

#include "actors/job/run/typed.hpp"
#include "actors/sort/algorithm/dataset.hpp"

namespace troupe::sort {

using winners_atom = caf::atom_constant<caf::atom("topk_best")>;
using piece_atom = caf::atom_constant<caf::atom("sort_piece")>;
using more_atom = caf::atom_constant<caf::atom("sort_more")>;

using relay_atom = caf::atom_constant<caf::atom("sort_relay")>;
using runs_atom = caf::atom_constant<caf::atom("sort_runs")>;
using blocks_atom = caf::atom_constant<caf::atom("sort_block")>;
using stored_atom = caf::atom_constant<caf::atom("sort_saved")>;

using worker_handle = caf::typed_actor<
    // The exchange in memory: runs for the receiver's row, and then runs for the receiver.
    caf::reacts_to<relay_atom, std::vector<parcel>>, caf::reacts_to<runs_atom, std::vector<parcel>>,
    // The exchange on disk: the sender's instance, whether these are its last, and some blocks.
    caf::reacts_to<blocks_atom, std::uint64_t, bool, std::vector<parcel>>,
    caf::reacts_to<stored_atom>,  // Those are on the receiver's disk, so the next may come.
    // Up the tree of a top-k: the sender's instance, and its winners.
    caf::reacts_to<winners_atom, std::uint64_t, payload>,
    // To the first instance, from one that cannot write the output itself: its next piece.
    caf::reacts_to<piece_atom, std::uint64_t, payload>,
    caf::reacts_to<more_atom>>;  // The first instance is ready for another piece.

}  // namespace troupe::sort

TROUPE_MESSAGE(troupe::sort::payload);
TROUPE_MESSAGE(std::vector<troupe::sort::payload>);
TROUPE_MESSAGE(std::vector<troupe::sort::parcel>);
