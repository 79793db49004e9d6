#pragma once

#include <functional>
#include <memory>

#include <caf/actor.hpp>
#include <caf/make_message.hpp>

namespace troupe {

namespace detail {

bool send_nonblocking(caf::scheduled_actor* self, const std::function<void()>& send,
                      const std::function<void()>& on_room);

}  // namespace detail

/// Like `self->send(receiver, content...)`, but it never pauses at the receiver's mailbox limit.
///
/// It returns false if there is no room. The message then waits on this rank, in order, and
/// `on_room` runs as one of the actor's handlers once it has left. To bound memory, send that
/// receiver nothing more until then.
template <class Actor, class Handle, class... Ts>
[[nodiscard]] bool send_nonblocking(Actor* self, const Handle& receiver,
                                    const std::function<void()>& on_room, Ts&&... content) {
  return detail::send_nonblocking(
      self, [&] { self->send(receiver, std::forward<Ts>(content)...); }, on_room);
}

/// The sending end of a stream under credit, to an actor on this rank or another.
///
/// Each batch is a request, and its answer returns the credit. So any actor can consume a stream:
/// credit returns when its handler does, or later if the handler takes a response promise. An error
/// ends the producer. Use an outlet only from the producer's handlers; no call blocks.
class outlet {
 public:
  /// At most `credit` batches are unanswered at a time.
  outlet(caf::event_based_actor* producer, caf::actor consumer, std::size_t credit = 8);

  /// Sends one batch, or keeps it until there is credit. To bound memory, ask `has_room` first.
  template <class... Ts>
  void push(Ts&&... batch) {
    push_message(caf::make_message(std::forward<Ts>(batch)...));
  }

  /// Whether no batch is waiting for credit, or for room under the consumer's mailbox limit.
  [[nodiscard]] bool has_room() const;

  /// Whether every batch has been answered.
  [[nodiscard]] bool is_drained() const;

  /// How many batches have not been answered, those that are still waiting included.
  [[nodiscard]] std::size_t unanswered() const;

  /// Calls `handler` after each answer, and when a batch that was waiting for room has left.
  void on_credit(std::function<void()> handler);

 private:
  struct state;

  void push_message(caf::message batch);

  std::shared_ptr<state> state_;
};

}  // namespace troupe
