#include <deque>
#include <mutex>
#include <utility>

#include <troupe/error.hpp>
#include <troupe/pool.hpp>

#include "base/pool/scheduler.hpp"

namespace troupe {

pool::pool(unsigned threads) {
  if (threads == 0)
    throw input_error{"a pool needs at least one thread"};
  scheduler_ = std::make_unique<detail::scheduler>(threads);
}

pool::~pool() {
  // A task may yet start a team, so no worker can leave before the last task has.
  scheduler_->wait_idle();
  scheduler_->stop();
}

unsigned pool::size() const {
  return scheduler_->size();
}

void pool::post(std::function<void()> task, priority level) {
  scheduler_->post(std::move(task), level);
}

std::uint64_t pool::finished() const {
  return scheduler_->finished();
}

std::uint64_t pool::posted() const {
  return scheduler_->posted();
}

void pool::wait_idle() {
  if (detail::worker_of(*scheduler_) != nullptr)
    throw error{"a task cannot wait for its own pool to be idle"};
  scheduler_->wait_idle();
}

struct strand::queue {
  pool& threads;
  priority level;
  std::mutex mutex{};
  std::deque<std::function<void()>> tasks{};
  bool running = false;

  /// One pool task empties the queue, so the strand's data stays in one core's cache.
  void drain() {
    for (;;) {
      std::function<void()> task;
      {
        const std::lock_guard lock{mutex};
        running = !tasks.empty();
        if (!running)
          return;
        task = std::move(tasks.front());
        tasks.pop_front();
      }
      task();
    }
  }
};

strand::strand(pool& threads, priority level) : queue_{new queue{threads, level}} {}

void strand::post(std::function<void()> task) const {
  {
    const std::lock_guard lock{queue_->mutex};
    queue_->tasks.push_back(std::move(task));
    if (std::exchange(queue_->running, true))
      return;
  }
  queue_->threads.post([state = queue_] { state->drain(); }, queue_->level);
}

}  // namespace troupe
