#pragma once

// Typed protocols for a job's actors. A protocol is a `caf::typed_actor` that lists the messages
// which an actor takes. Handlers and senders are checked against it when they are compiled.

#include <vector>

#include <caf/message_handler.hpp>
#include <caf/typed_actor.hpp>
#include <caf/typed_behavior.hpp>

#include <troupe/evaluate.hpp>

namespace troupe::jobs {

/// What `job_actor::start` returns. There must be one handler for each message of the protocol.
template <class Protocol>
caf::message_handler serve(auto... handlers) {
  typename Protocol::behavior_type checked{std::move(handlers)...};
  return checked.unbox().as_behavior_impl();
}

/// The handles from `peers`, `used` or `sources`. The plan has checked the actors' kinds.
template <class Protocol>
std::vector<Protocol> typed(const std::vector<caf::actor>& actors) {
  std::vector<Protocol> handles;
  handles.reserve(actors.size());
  for (const caf::actor& each : actors)
    handles.push_back(caf::actor_cast<Protocol>(each));
  return handles;
}

/// Comes a few times a second to an actor that asked with `run_state::send_ticks_to`.
using tick_atom = caf::atom_constant<caf::atom("job_tick")>;
using tick_receiver = caf::typed_actor<caf::reacts_to<tick_atom>>;

/// The two ends of the protocol "evaluate".
using evaluation_server = caf::typed_actor<caf::reacts_to<candidate_batch>>;
using evaluation_client = caf::typed_actor<caf::reacts_to<evaluation_batch>>;

}  // namespace troupe::jobs
