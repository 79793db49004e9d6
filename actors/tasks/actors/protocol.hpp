#pragma once

#include "actors/job/run/typed.hpp"
#include "actors/tasks/stealing/record.hpp"
#include "actors/tasks/stealing/thief.hpp"

namespace troupe::stealing {

using review_atom = caf::atom_constant<caf::atom("tsk_review")>;
using stop_atom = caf::atom_constant<caf::atom("tsk_stop")>;
using adopt_atom = caf::atom_constant<caf::atom("tsk_adopt")>;

/// What every scheduler takes.
using peer_handle = caf::typed_actor<
    caf::reacts_to<review_atom>,  // From its own engine: the queue or the free slots have changed.
    caf::reacts_to<steal_message>,  // From another scheduler: a wish for tasks, or the tasks.
    caf::reacts_to<outcome>,        // The end of a task that was submitted here.
    // Where ranks may die: may such a task start? And, for scheduler 0, a detached task to keep.
    caf::replies_to<claim>::with<bool>, caf::replies_to<adopt_atom, record>::with<bool>>;

/// An instance of the kind `tasks`.
using scheduler_handle =
    peer_handle::extend<caf::replies_to<record>::with<outcome>,  // From a `task_client`.
                        caf::reacts_to<candidate_batch>,         // As an `evaluation_server`.
                        caf::reacts_to<stop_atom>>;  // From a peer, once the job has failed.

}  // namespace troupe::stealing

TROUPE_MESSAGE(troupe::stealing::claim);
TROUPE_MESSAGE(troupe::stealing::record);
TROUPE_MESSAGE(troupe::stealing::outcome);
TROUPE_MESSAGE(troupe::stealing::steal_message);
