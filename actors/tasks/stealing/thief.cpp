#include "actors/tasks/stealing/thief.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace troupe::stealing {

namespace {

using enum steal_message::type;

constexpr int tries_on_own_node = 2;
constexpr int most_tries = 3;

}  // namespace

thief::thief(workload& work, int self, const std::vector<int>& nodes, sender send)
    : work_{work},
      self_{self},
      size_{static_cast<int>(nodes.size())},
      send_{std::move(send)},
      lifelines_(std::bit_width(nodes.size() - 1)),
      random_{static_cast<unsigned>(self) + 1} {
  for (int other = 0; other < size_; ++other)
    if (other != self && nodes[other] == nodes[self])
      neighbours_.push_back(other);
}

void thief::receive(steal_message message) {
  switch (message.is) {
    case steal_message::type::ask:
    case ask_ahead:
      send_(message.from, {.is = answer,
                           .from = self_,
                           .tasks = work_.share(message.room, message.is != ask_ahead)});
      break;
    case answer:
      asking_ = false;
      take(std::move(message.tasks));
      break;
    case want:
      lifelines_.at(message.lifeline).owed = message.room;
      break;
    case push:
      lifelines_.at(message.lifeline).offered = 0;
      take(std::move(message.tasks));
      break;
  }
  review();
}

void thief::take(std::vector<record> tasks) {
  ++messages_;
  if (tasks.empty())
    return;
  tries_ = 0;
  may_ask_ahead_ = true;
  work_.accept(std::move(tasks));
}

void thief::review() {
  const bool owes = std::ranges::any_of(lifelines_, &lifeline::owed);
  const workload::state now =
      work_.observe({.surplus = owes, .drained = may_ask_ahead_ && !asking_});
  serve_lifelines();
  if (now.room == 0) {
    on_lifelines_ = false;
    tries_ = 0;
    // Once for each success: the answer arrives while the last task runs.
    if (now.drained && !asking_ && std::exchange(may_ask_ahead_, false))
      ask(ask_ahead, unlimited_room);
  } else if (!on_lifelines_ && !asking_) {
    // Between two ranks, a lifeline does all that asking could.
    on_lifelines_ = tries_ >= std::min(most_tries, size_ - 2);
    if (!on_lifelines_) {
      ask(steal_message::type::ask, now.room);
      ++tries_;
    }
  }
  set_lifelines(on_lifelines_ ? now.room : 0);
  resting_ = now.room == unlimited_room && !asking_;
}

void thief::ask(steal_message::type how, unsigned room) {
  const auto below = [this](std::size_t limit) { return static_cast<int>(random_() % limit); };
  const int victim = tries_ < tries_on_own_node && !neighbours_.empty()
                         ? neighbours_[below(neighbours_.size())]
                         : (self_ + 1 + below(size_ - 1)) % size_;
  asking_ = true;
  ++messages_;
  send_(victim, {.is = how, .from = self_, .room = room});
}

void thief::serve_lifelines() {
  // The lowest first, since its demand has been passed on least.
  for (unsigned index = 0; index < lifelines_.size(); ++index) {
    lifeline& line = lifelines_[index];
    if (line.owed == 0)
      continue;
    std::vector<record> tasks = work_.share(line.owed, true);
    if (tasks.empty())
      continue;
    line.owed = 0;
    send_((self_ + size_ - (1 << index)) % size_,
          {.is = push, .from = self_, .lifeline = index, .tasks = std::move(tasks)});
  }
}

void thief::set_lifelines(unsigned own_room) {
  unsigned room = own_room;
  for (unsigned index = 0; index < lifelines_.size(); ++index) {
    lifeline& line = lifelines_[index];
    // Less room is not announced. At worst a task arrives that must wait or move on.
    if (room > line.offered || (room == 0 && line.offered > 0)) {
      line.offered = room;
      ++messages_;
      send_((self_ + (1 << index)) % size_,
            {.is = want, .from = self_, .lifeline = index, .room = room});
    }
    room = std::max(room, line.owed);
  }
}

}  // namespace troupe::stealing
