#include <deque>

#include <caf/event_based_actor.hpp>

#include <troupe/error.hpp>
#include <troupe/outlet.hpp>

#include "cluster/caf/actor_access.hpp"
#include "cluster/caf/bridge.hpp"

namespace troupe {

bool detail::send_nonblocking(caf::scheduled_actor* self, const std::function<void()>& send,
                              const std::function<void()>& on_room) {
  bool sent = true;
  const std::function<cluster::flow_control::receipt()> make_receipt = [&] {
    sent = false;
    return cluster::defer_until_released(self, on_room);
  };
  const cluster::bridge::without_pausing scope{make_receipt};
  send();
  return sent;
}

struct outlet::state : std::enable_shared_from_this<state> {
  caf::event_based_actor* producer = nullptr;
  caf::actor consumer;
  std::size_t credit = 0;
  std::size_t unanswered = 0;
  std::size_t held = 0;  // Of those, the ones that wait for room.
  std::deque<caf::message> waiting;
  std::function<void()> on_credit;

  void send_waiting() {
    for (; !waiting.empty() && unanswered < credit; waiting.pop_front()) {
      ++unanswered;
      const auto send = [this] {
        producer->request(consumer, caf::infinite, std::move(waiting.front()))
            .then([self = shared_from_this()] { self->count_down(self->unanswered); });
      };
      if (!detail::send_nonblocking(producer, send,
                                    [self = shared_from_this()] { self->count_down(self->held); }))
        ++held;
    }
  }

  void count_down(std::size_t& batches) {
    --batches;
    send_waiting();
    if (on_credit)
      on_credit();
  }
};

outlet::outlet(caf::event_based_actor* producer, caf::actor consumer, std::size_t credit)
    : state_{std::make_shared<state>()} {
  if (credit == 0)
    throw error{"a stream needs a credit of at least one batch"};
  state_->producer = producer;
  state_->consumer = std::move(consumer);
  state_->credit = credit;
}

void outlet::push_message(caf::message batch) {
  state_->waiting.push_back(std::move(batch));
  state_->send_waiting();
}

bool outlet::has_room() const {
  return state_->waiting.empty() && state_->held == 0;
}

bool outlet::is_drained() const {
  return state_->unanswered == 0;
}

std::size_t outlet::unanswered() const {
  return state_->unanswered + state_->waiting.size();
}

void outlet::on_credit(std::function<void()> handler) {
  state_->on_credit = std::move(handler);
}

}  // namespace troupe
