#pragma once

// What code outside this folder needs of actors, and CAF offers only through its internals.

#include <chrono>
#include <exception>
#include <functional>
#include <optional>

#include <caf/behavior.hpp>

#include <troupe/error.hpp>
#include <troupe/message.hpp>

namespace troupe::cluster {

/// Serializes this system's handles. What it writes must not be read more than once.
wire::handle_table* handles_of(caf::actor_system& system);

/// The same for what may be read again after a rank has died. If ranks may die, it keeps the actors
/// until the runtime ends.
wire::handle_table* replayable_handles_of(caf::actor_system& system);

bool has_exited(const caf::strong_actor_ptr& actor);

/// How many of its requests have not been answered.
std::size_t open_requests(const caf::scheduled_actor& actor);

/// A request from an actor of any type, which CAF's own `request` does not allow.
void ask(caf::scheduled_actor* self, const caf::strong_actor_ptr& receiver, caf::message question,
         caf::behavior on_answer, std::optional<std::chrono::duration<double>> timeout = {});

/// The same for a receiver that answers in order, with a handle or an error. Its time does not grow
/// with the number of open requests, through all of which CAF searches for each answer.
void ask_in_order(caf::scheduled_actor* self, const caf::strong_actor_ptr& receiver,
                  caf::message question, caf::behavior on_answer);

/// Like `ask`, for a message without an answer.
void tell(caf::scheduled_actor* self, const caf::strong_actor_ptr& receiver, caf::message content);

/// Calls `work` as one of the actor's handlers, after those of the messages that it has now.
void defer(caf::scheduled_actor* self, std::function<void()> work);

/// Likewise once the result and its copies are destroyed, on any thread.
std::shared_ptr<void> defer_until_released(caf::scheduled_actor* self, std::function<void()> work);

/// What an actor's exception means for the run. Bad input names its own place; anything else gets
/// the rank and the actor.
failure actor_failure(const caf::local_actor& actor, const std::exception_ptr& thrown);

}  // namespace troupe::cluster
