#include "cluster/caf/timer.hpp"

#include <limits>

#include <caf/abstract_actor.hpp>
#include <caf/actor_control_block.hpp>
#include <caf/group.hpp>
#include <caf/mailbox_element.hpp>
#include <caf/sec.hpp>
#include <caf/system_messages.hpp>

namespace troupe::cluster {

namespace {

constexpr std::uint64_t last_number = std::numeric_limits<std::uint64_t>::max();

thread_local bool on_timer_thread = false;

std::function<void()> timeout_for(caf::abstract_actor* self, caf::atom_value type,
                                  std::uint64_t id) {
  return [actor = caf::strong_actor_ptr{self->ctrl()}, type, id] {
    actor->enqueue(actor, caf::make_message_id(), caf::make_message(caf::timeout_msg{type, id}),
                   nullptr);
  };
}

}  // namespace

void timer::set_ordinary_timeout(time_point due, caf::abstract_actor* self, caf::atom_value type,
                                 std::uint64_t id) {
  cancel_ordinary_timeout(self, type);
  add(due, {self->id(), purpose::ordinary, static_cast<std::uint64_t>(type)},
      timeout_for(self, type, id));
}

void timer::set_multi_timeout(time_point due, caf::abstract_actor* self, caf::atom_value type,
                              std::uint64_t id) {
  add(due, {self->id(), purpose::other, 0}, timeout_for(self, type, id));
}

void timer::set_request_timeout(time_point due, caf::abstract_actor* self, caf::message_id id) {
  add(due, {self->id(), purpose::request, id.integer_value()},
      [actor = caf::strong_actor_ptr{self->ctrl()}, id] {
        actor->enqueue(actor, id, caf::make_message(make_error(caf::sec::request_timeout)),
                       nullptr);
      });
}

void timer::cancel_ordinary_timeout(caf::abstract_actor* self, caf::atom_value type) {
  const key name{self->id(), purpose::ordinary, static_cast<std::uint64_t>(type)};
  erase(name, name);
}

void timer::cancel_request_timeout(caf::abstract_actor* self, caf::message_id id) {
  const key name{self->id(), purpose::request, id.integer_value()};
  erase(name, name);
}

void timer::cancel_timeouts(caf::abstract_actor* self) {
  erase({self->id(), purpose::ordinary, 0}, {self->id(), purpose::other, last_number});
}

void timer::schedule_message(time_point due, caf::strong_actor_ptr receiver,
                             caf::mailbox_element_ptr content) {
  add(due, {0, purpose::other, 0},
      [receiver, held = std::make_shared<caf::mailbox_element_ptr>(std::move(content))] {
        receiver->enqueue(std::move(*held), nullptr);
      });
}

void timer::schedule_message(time_point due, caf::group target, caf::strong_actor_ptr sender,
                             caf::message content) {
  add(due, {0, purpose::other, 0}, [target, sender, content] {
    target.get()->enqueue(sender, caf::make_message_id(), content, nullptr);
  });
}

void timer::cancel_all() {
  erase({0, purpose::ordinary, 0}, {last_number, purpose::other, last_number});
}

void timer::stop() {
  {
    const std::lock_guard lock{mutex_};
    stopped_ = true;
    changed_.notify_one();
  }
  if (thread_.joinable())
    thread_.join();
  cancel_all();
}

bool timer::is_pending() {
  const std::lock_guard lock{mutex_};
  return !schedule_.empty();
}

bool timer::is_this_thread() {
  return on_timer_thread;
}

void timer::add(time_point due, key name, std::function<void()> action) {
  const std::lock_guard lock{mutex_};
  if (name.what == purpose::other)
    name.number = serial_++;
  if (stopped_ || by_key_.contains(name))
    return;
  if (!thread_.joinable())
    thread_ = std::thread{[this] { run(); }};
  by_key_[name] = schedule_.emplace_hint(schedule_.end(), due, std::pair{name, std::move(action)});
  if (due < wakes_at_)
    changed_.notify_one();
}

void timer::erase(const key& first, const key& last) {
  // An action may hold the last reference to an actor, whose end cancels its own timeouts. So
  // actions are destroyed after the lock is released.
  std::vector<schedule::node_type> dropped;
  const std::lock_guard lock{mutex_};
  for (auto at = by_key_.lower_bound(first); at != by_key_.end() && at->first <= last;
       at = by_key_.erase(at))
    dropped.push_back(schedule_.extract(at->second));
}

void timer::run() {
  pthread_setname_np(pthread_self(), "troupe.timer");
  on_timer_thread = true;
  std::unique_lock lock{mutex_};
  while (!stopped_) {
    wakes_at_ = schedule_.empty() ? now() + std::chrono::hours{1} : schedule_.begin()->first;
    if (wakes_at_ > now()) {
      changed_.wait_until(lock, wakes_at_);
      continue;
    }
    auto due = schedule_.extract(schedule_.begin());
    by_key_.erase(due.mapped().first);
    lock.unlock();
    due.mapped().second();
    due = {};
    lock.lock();
  }
}

}  // namespace troupe::cluster
