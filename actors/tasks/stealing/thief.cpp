#include "actors/tasks/stealing/thief.hpp"

#include <algorithm>
#include <bit>
#include <iterator>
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

void thief::lose(const std::set<int>& dead) {
  std::vector<int> news;
  std::ranges::set_difference(dead, dead_, std::back_inserter(news));
  if (news.empty())
    return;
  dead_.insert(news.begin(), news.end());
  size_ -= static_cast<int>(news.size());
  std::erase_if(neighbours_, [this](int other) { return dead_.contains(other); });
  lifelines_.assign(std::bit_width(static_cast<unsigned>(size_) - 1), {});
  asking_ = may_ask_ahead_ = false;
  // A task that one death sends to the victim of the next is issued again for that one.
  for (const int each : news) {
    for (auto& [runner, task] : work_.recover(each))
      send(runner, {.is = assign, .tasks = {std::move(task)}});
  }
}

void thief::send(int to, steal_message message) {
  message.from = self_;
  message.dead = dead_;
  send_(to, std::move(message));
}

/// The scheduler that is so many living ones further on, in a ring.
int thief::living_at(int distance) const {
  const auto dead_before = static_cast<int>(std::distance(dead_.begin(), dead_.lower_bound(self_)));
  int found = (self_ - dead_before + size_ + distance) % size_;
  for (const int each : dead_)
    found += each <= found ? 1 : 0;
  return found;
}

void thief::receive(steal_message message) {
  lose(message.dead);
  if (dead_.contains(message.from))
    return review();
  // A sender that knows of fewer deaths means other lifelines, and is about to set its own anew.
  const bool is_current = message.dead == dead_;
  switch (message.is) {
    case steal_message::type::ask:
    case ask_ahead:
      send(message.from,
           {.is = answer, .tasks = work_.share(message.room, message.is != ask_ahead)});
      break;
    case answer:
      asking_ = false;
      take(std::move(message.tasks));
      break;
    case want:
      if (is_current)
        lifelines_.at(message.lifeline).owed = message.room;
      break;
    case push:
      if (is_current)
        lifelines_.at(message.lifeline).offered = {};
      [[fallthrough]];
    case assign:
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
  may_ask_ahead_ = size_ > 1;
  work_.accept(std::move(tasks));
}

void thief::review() {
  const bool owes =
      std::ranges::any_of(lifelines_, [](const lifeline& line) { return line.owed.cores > 0; });
  const workload::state now =
      work_.observe({.surplus = owes, .drained = may_ask_ahead_ && !asking_});
  serve_lifelines();
  if (now.room.cores == 0) {
    on_lifelines_ = false;
    tries_ = 0;
    // Once for each success: the answer arrives while the last task runs.
    if (now.drained && !asking_ && std::exchange(may_ask_ahead_, false))
      ask(ask_ahead, {unlimited_cores, now.gpu});
  } else if (!on_lifelines_ && !asking_) {
    // Between two ranks, a lifeline does all that asking could.
    on_lifelines_ = tries_ >= std::min(most_tries, size_ - 2);
    if (!on_lifelines_) {
      ask(steal_message::type::ask, now.room);
      ++tries_;
    }
  }
  set_lifelines(on_lifelines_ ? now.room : resources{});
  resting_ = now.room.cores == unlimited_cores && !asking_;
}

void thief::ask(steal_message::type how, resources room) {
  const auto below = [this](std::size_t limit) { return static_cast<int>(random_() % limit); };
  const int victim = tries_ < tries_on_own_node && !neighbours_.empty()
                         ? neighbours_[below(neighbours_.size())]
                         : living_at(1 + below(size_ - 1));
  asking_ = true;
  ++messages_;
  send(victim, {.is = how, .room = room});
}

void thief::serve_lifelines() {
  // The lowest first, since its demand has been passed on least.
  for (unsigned index = 0; index < lifelines_.size(); ++index) {
    lifeline& line = lifelines_[index];
    if (line.owed.cores == 0)
      continue;
    std::vector<record> tasks = work_.share(line.owed, true);
    if (tasks.empty())
      continue;
    line.owed = {};
    send(living_at(-(1 << index)), {.is = push, .lifeline = index, .tasks = std::move(tasks)});
  }
}

void thief::set_lifelines(resources own_room) {
  resources room = own_room;
  for (unsigned index = 0; index < lifelines_.size(); ++index) {
    lifeline& line = lifelines_[index];
    // Less room is not announced. At worst a task arrives that must wait or move on.
    if (!line.offered.cover(room) || (room.cores == 0 && line.offered.cores > 0)) {
      line.offered = room;
      ++messages_;
      send(living_at(1 << index), {.is = want, .lifeline = index, .room = room});
    }
    room.extend_to(line.owed);
  }
}

}  // namespace troupe::stealing
