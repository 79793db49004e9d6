#include "cluster/caf/actor_access.hpp"

#include <caf/scheduled_actor.hpp>
#include <fmt/format.h>

#include "cluster/caf/actor_host.hpp"

namespace troupe::cluster {

namespace {

/// The open requests from one actor to another. They share one id, for which CAF has one handler.
class answer_queue : public std::enable_shared_from_this<answer_queue> {
 public:
  static std::shared_ptr<answer_queue> between(caf::scheduled_actor* self,
                                               const caf::strong_actor_ptr& receiver) {
    const std::lock_guard lock{all().mutex};
    std::weak_ptr<answer_queue>& known = all().queues[{self, receiver.get()}];
    std::shared_ptr<answer_queue> queue = known.lock();
    if (!queue)
      known = queue = std::make_shared<answer_queue>(self, receiver);
    return queue;
  }

  answer_queue(caf::scheduled_actor* self, caf::strong_actor_ptr receiver)
      : id{self->new_request_id(caf::message_priority::normal)},
        self_{self},
        receiver_{std::move(receiver)} {}

  answer_queue(const answer_queue&) = delete;
  answer_queue& operator=(const answer_queue&) = delete;

  ~answer_queue() {
    const std::lock_guard lock{all().mutex};
    all().queues.erase({self_, receiver_.get()});
  }

  void push(caf::behavior on_answer) {
    handlers_.push_back(std::move(on_answer));
    if (handlers_.size() == 1)
      await_next();
  }

  const caf::message_id id;

 private:
  struct registry {
    std::mutex mutex;
    std::map<std::pair<const void*, const void*>, std::weak_ptr<answer_queue>> queues;
  };

  static registry& all() {
    static auto* const only = new registry;
    return *only;
  }

  void await_next() {
    const auto pass_on = [queue = shared_from_this()](caf::message answer) {
      caf::behavior handler = std::move(queue->handlers_.front());
      queue->handlers_.pop_front();
      if (!queue->handlers_.empty())
        queue->await_next();
      handler(answer);
    };
    self_->add_multiplexed_response_handler(
        id.response_id(),
        {[pass_on](caf::strong_actor_ptr& found) { pass_on(caf::make_message(std::move(found))); },
         [pass_on](caf::error& problem) { pass_on(caf::make_message(std::move(problem))); }});
  }

  caf::scheduled_actor* self_;
  caf::strong_actor_ptr receiver_;
  std::deque<caf::behavior> handlers_;
};

}  // namespace

wire::handle_table* handles_of(caf::actor_system& system) {
  return actor_host::of(system).remote().handles();
}

wire::handle_table* replayable_handles_of(caf::actor_system& system) {
  bridge& remote = actor_host::of(system).remote();
  return remote.post().survives() ? remote.lasting_handles() : remote.handles();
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

void ask_in_order(caf::scheduled_actor* self, const caf::strong_actor_ptr& receiver,
                  caf::message question, caf::behavior on_answer) {
  const std::shared_ptr<answer_queue> queue = answer_queue::between(self, receiver);
  queue->push(std::move(on_answer));
  receiver->enqueue(self->ctrl(), queue->id, std::move(question), self->context());
}

void tell(caf::scheduled_actor* self, const caf::strong_actor_ptr& receiver, caf::message content) {
  receiver->enqueue(self->ctrl(), caf::make_message_id(), std::move(content), self->context());
}

void defer(caf::scheduled_actor* self, std::function<void()> work) {
  defer_until_released(self, std::move(work));
}

std::shared_ptr<void> defer_until_released(caf::scheduled_actor* self, std::function<void()> work) {
  const caf::message_id id = self->new_request_id(caf::message_priority::normal).response_id();
  self->add_multiplexed_response_handler(id, {[work = std::move(work)](caf::ok_atom) { work(); }});
  return {nullptr, [id, actor = caf::strong_actor_ptr{self->ctrl()}](void*) {
            actor->get()->eq_impl(id, nullptr, nullptr, caf::ok_atom_v);
          }};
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
