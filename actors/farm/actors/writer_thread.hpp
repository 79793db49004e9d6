#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

namespace troupe::farm {

/// A thread that does slow writes in order. The pool will not do: commands may hold all its slots
/// for hours.
class writer_thread {
 public:
  /// Drops the work that has not begun. The thread's own work may cause this call.
  ~writer_thread() {
    thread_.request_stop();
    if (thread_.get_id() == std::this_thread::get_id())
      thread_.detach();
  }

  /// `work` must not throw.
  void post(std::function<void()> work) {
    const std::lock_guard lock{queue_->mutex};
    queue_->waiting.push_back(std::move(work));
    queue_->changed.notify_one();
  }

 private:
  struct work_queue {
    std::mutex mutex;
    std::condition_variable_any changed;
    std::deque<std::function<void()>> waiting;

    /// Waits for work. Returns none once the thread is to stop.
    std::function<void()> take(const std::stop_token& stop) {
      std::unique_lock lock{mutex};
      changed.wait(lock, stop, [this] { return !waiting.empty(); });
      if (stop.stop_requested())
        return {};
      std::function<void()> work = std::move(waiting.front());
      waiting.pop_front();
      return work;
    }
  };

  std::shared_ptr<work_queue> queue_ = std::make_shared<work_queue>();
  std::jthread thread_{[queue = queue_](const std::stop_token& stop) {
    while (const std::function<void()> work = queue->take(stop))
      work();
  }};
};

}  // namespace troupe::farm
