#include "actors/farm/actors/writer_thread.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>

namespace troupe::farm {

struct writer_thread::work_queue {
  /// Waits for work. Returns none once the queue is closed.
  std::function<void()> take() {
    std::unique_lock lock{mutex};
    changed.wait(lock, [this] { return closed || !waiting.empty(); });
    if (closed)
      return {};
    std::function<void()> work = std::move(waiting.front());
    waiting.pop_front();
    return work;
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> waiting;
  bool closed = false;
};

writer_thread::writer_thread()
    : queue_{std::make_shared<work_queue>()}, thread_{[shared = queue_] {
        while (const std::function<void()> work = shared->take())
          work();
      }} {}

writer_thread::~writer_thread() {
  {
    const std::lock_guard lock{queue_->mutex};
    queue_->closed = true;
  }
  queue_->changed.notify_one();
  if (thread_.get_id() == std::this_thread::get_id())
    thread_.detach();
  else
    thread_.join();
}

void writer_thread::post(std::function<void()> work) {
  {
    const std::lock_guard lock{queue_->mutex};
    queue_->waiting.push_back(std::move(work));
  }
  queue_->changed.notify_one();
}

}  // namespace troupe::farm
