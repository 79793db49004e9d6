#include <exception>

#include <fmt/core.h>

#include <troupe/error.hpp>
#include <troupe/team.hpp>

#include "base/core/messages.hpp"
#include "base/pool/scheduler.hpp"

namespace troupe {
namespace detail {

struct team {
  scheduler& tasks;
  const unsigned size;
  const std::function<void(team_member&)>& body;
  std::atomic<unsigned> joined{0};
  std::atomic<unsigned> left{0};
  std::atomic<std::uint64_t> arrivals{0};  // At all barriers so far.
  std::atomic<bool> failed{false};
  std::exception_ptr exception{};

  void play(unsigned rank) {
    // A worker that took other work here could keep the rest waiting, or join this team twice.
    if (rank + 1 == size)
      tasks.wake(&joined);
    else
      tasks.wait(&joined, helps::never, [this] { return joined == size; });
    try {
      team_member member{*this, rank};
      body(member);
    } catch (...) {
      if (!failed.exchange(true))
        exception = std::current_exception();
    }
    // The team may be destroyed as soon as the last member has left.
    scheduler& owner = tasks;
    const unsigned members = size;
    const void* key = ++left == members ? &left : static_cast<const void*>(&arrivals);
    owner.wake(key);
  }

  void barrier() {
    const std::uint64_t arrival = arrivals++;
    const std::uint64_t goal = (arrival / size + 1) * size;
    if (arrival + 1 == goal)
      tasks.wake(&arrivals);
    tasks.wait(&arrivals, helps::teams, [&] { return arrivals >= goal || left != 0; });
    if (arrivals < goal)
      throw error{"a member of a team ended while the others waited at a barrier"};
  }
};

void team_queue::add(team& waiting, priority level) {
  const auto index = static_cast<std::size_t>(level);
  const std::lock_guard lock{mutex_};
  queues_[index].push_back(&waiting);
  ++unfilled_[index];
}

bool team_queue::join() {
  std::unique_lock lock{mutex_};
  for (std::size_t level = 0; level < priorities && filling_ == priorities; ++level)
    if (!queues_[level].empty())
      filling_ = level;
  if (filling_ == priorities)
    return false;
  team& mine = *queues_[filling_].front();
  const unsigned rank = mine.joined++;
  if (rank + 1 == mine.size) {
    queues_[filling_].pop_front();
    --unfilled_[filling_];
    filling_ = priorities;
  }
  lock.unlock();
  mine.play(rank);
  return true;
}

}  // namespace detail

unsigned team_member::size() const {
  return team_.size;
}

void team_member::barrier() {
  team_.barrier();
}

void run_team(pool& threads, unsigned size, const std::function<void(team_member&)>& body,
              priority level) {
  if (size == 0 || size > threads.size())
    base::refuse({}, "a team on this pool must have from 1 to {} members, not {}", threads.size(),
                 size);
  detail::scheduler& tasks = scheduler_of(threads);
  detail::team team{tasks, size, body};
  tasks.add_team(team, size, level);
  tasks.wait(&team.left, detail::helps::teams, [&] { return team.left == size; });
  if (team.exception)
    std::rethrow_exception(team.exception);
}

}  // namespace troupe
