#include "cluster/caf/actor_access.hpp"

#include <caf/scheduled_actor.hpp>
#include <fmt/format.h>

#include "cluster/caf/actor_host.hpp"

namespace troupe::cluster {

wire::handle_table* handles_of(caf::actor_system& system) {
  return &actor_host::of(system).handles();
}

bool has_exited(const caf::strong_actor_ptr& actor) {
  return actor->get()->getf(caf::abstract_actor::is_terminated_flag);
}

std::size_t open_requests(const caf::scheduled_actor& actor) {
  struct protected_access : caf::scheduled_actor {
    static constexpr auto requests() { return &protected_access::multiplexed_responses_; }
  };
  return (actor.*protected_access::requests()).size();
}

void ask(caf::scheduled_actor* self, const caf::strong_actor_ptr& receiver, caf::message question,
         caf::behavior on_answer, std::optional<std::chrono::duration<double>> timeout) {
  const caf::message_id id = self->new_request_id(caf::message_priority::normal);
  self->add_multiplexed_response_handler(id.response_id(), std::move(on_answer));
  // Beyond a century, nanoseconds overflow.
  if (timeout && *timeout < std::chrono::years{100})
    self->request_response_timeout(
        caf::duration{std::chrono::duration_cast<std::chrono::microseconds>(*timeout)}, id);
  receiver->enqueue(self->ctrl(), id, std::move(question), self->context());
}

void tell(caf::scheduled_actor* self, const caf::strong_actor_ptr& receiver, caf::message content) {
  receiver->enqueue(self->ctrl(), caf::make_message_id(), std::move(content), self->context());
}

void defer(caf::scheduled_actor* self, std::function<void()> work) {
  const caf::message_id id = self->new_request_id(caf::message_priority::normal).response_id();
  self->add_multiplexed_response_handler(id, {[work = std::move(work)](caf::ok_atom) { work(); }});
  self->eq_impl(id, nullptr, self->context(), caf::ok_atom_v);
}

failure actor_failure(const caf::local_actor& actor, const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (...) {
    failure cause = failure::current();
    if (cause.status != exit_status::bad_input)
      cause.message = fmt::format("rank {}, {}: {}", runtime::of(actor.home_system()).rank(),
                                  describe_actor(actor.name(), actor.id()), cause.message);
    return cause;
  }
}

}  // namespace troupe::cluster
