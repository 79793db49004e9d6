#pragma once

// The messages that every instance of every kind takes, beside its own.

#include <troupe/checkpoint.hpp>

#include "actors/job/run/typed.hpp"

namespace troupe::jobs {

/// The first message that each instance handles.
struct start_order {};

using batch_atom = caf::atom_constant<caf::atom("job_batch")>;
using rest_atom = caf::atom_constant<caf::atom("job_rest")>;
using end_atom = caf::atom_constant<caf::atom("job_end")>;

enum class rest_order { pause, go_on };
struct save_order {
  std::shared_ptr<part_writer> part;
};

/// Asks what the instance waits for. The answer is empty if that is nothing.
struct wait_query {
  std::function<void(std::string)> answer;
};

/// Offloaded work has finished, and this is what its actor does next.
struct continuation {
  std::uint64_t ticket = 0;
  std::function<void()> then;
};

/// Makes an instance look at its streams and holds again.
struct recheck {};

using instance_handle = caf::typed_actor<
    // From a source, for the input with this number. The answer returns the credit.
    caf::reacts_to<batch_atom, std::uint32_t, caf::message>,
    caf::reacts_to<rest_atom, std::uint32_t>,  // No more batches until the checkpoint is over.
    caf::reacts_to<end_atom, std::uint32_t>,
    // From the rank's coordinator.
    caf::reacts_to<rest_order>, caf::reacts_to<save_order>, caf::reacts_to<wait_query>,
    // From itself.
    caf::reacts_to<continuation>, caf::reacts_to<recheck>>;

}  // namespace troupe::jobs

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::jobs::start_order)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::jobs::rest_order)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::jobs::save_order)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::jobs::wait_query)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::jobs::continuation)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::jobs::recheck)
