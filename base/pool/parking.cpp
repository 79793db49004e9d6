#include "base/pool/parking.hpp"

#include <algorithm>
#include <exception>

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/trace/trace.hpp"

#if defined(__SANITIZE_THREAD__)
#define TROUPE_THREAD_SANITIZER
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define TROUPE_THREAD_SANITIZER
#endif
#endif

namespace troupe::detail {
namespace {

bool membarrier(int command) {
  return syscall(SYS_membarrier, command, 0, 0) == 0;
}

bool has_membarrier() {
#ifdef TROUPE_THREAD_SANITIZER
  return false;  // The sanitizer cannot see the order that the call gives.
#else
  static const bool registered = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) &&
                                 membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
  return registered;
#endif
}

// Registering takes microseconds while the process has one thread, and milliseconds later.
[[maybe_unused]] const bool registered_at_load = has_membarrier();

void ring(std::atomic<std::uint32_t>& bell) {
  ++bell;
  bell.notify_all();
}

}  // namespace

parking::parking(unsigned workers) : floor_{has_membarrier() ? 0U : 1U}, workers_awake_{workers} {
  for (auto& count : sleepers_)
    count = floor_;
  tickets_.reserve(workers + 1);
}

std::atomic<std::uint32_t>& parking::bell_of(const ticket& one) {
  return one.self != nullptr ? one.self->bell : outside_bell_;
}

void parking::set_listed(ticket& one, bool listed) {
  const unsigned step = listed ? 1U : -1U;
  one.listed = listed;
  for (const task_type type : {grouped, loose})
    if (takes(one.help, type))
      sleepers_[type] += step;
  if (one.key != nullptr)
    keyed_ += step;
  if (one.self != nullptr)
    workers_awake_ -= step;
}

template <class Predicate>
void parking::wake_where(Predicate matches) {
  std::erase_if(tickets_, [&](ticket* one) {
    if (!matches(*one))
      return false;
    set_listed(*one, false);
    ring(bell_of(*one));
    return true;
  });
}

void parking::enter(ticket& mine) {
  {
    const std::lock_guard lock{mutex_};
    mine.rings_seen = bell_of(mine);
    tickets_.push_back(&mine);
    set_listed(mine, true);
    if (mine.self != nullptr && workers_awake_ == 0) {
      wake_where([&](const ticket& one) { return one.key == all_asleep(); });
      return;  // Nobody is in the middle of a spawn, so no barrier is needed.
    }
  }
  // The call has worked before. To go on without it would be to sleep through tasks.
  if (floor_ == 0 && takes(mine.help, grouped) && !membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))
    std::terminate();
}

void parking::sleep(const ticket& mine) {
  const base::trace::waiting idle;
  bell_of(mine).wait(mine.rings_seen);
}

void parking::leave(ticket& mine) {
  const std::lock_guard lock{mutex_};
  if (mine.listed) {
    std::erase(tickets_, &mine);
    set_listed(mine, false);
  }
}

void parking::wake_one(task_type type) {
  // A read-modify-write, so that a worker about to sleep either is seen here or sees the task.
  if (sleepers_[type].fetch_add(0) == floor_)
    return;
  std::unique_lock lock{mutex_};
  // The latest sleeper has the warmest cache.
  const auto found = std::find_if(tickets_.rbegin(), tickets_.rend(),
                                  [&](const ticket* one) { return takes(one->help, type); });
  if (found == tickets_.rend())
    return;
  ticket& chosen = **found;
  tickets_.erase(std::next(found).base());
  set_listed(chosen, false);
  chosen.woken_for = type;
  auto& bell = bell_of(chosen);
  lock.unlock();
  ring(bell);
}

void parking::wake(const void* key) {
  if (keyed_ == 0)
    return;
  const std::lock_guard lock{mutex_};
  wake_where([&](const ticket& one) { return one.key == key; });
}

void parking::wake_workers() {
  const std::lock_guard lock{mutex_};
  wake_where([](const ticket& one) { return one.help != helps::never; });
}

}  // namespace troupe::detail
