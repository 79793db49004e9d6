#include "actors/farm/actors/writer_thread.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>

namespace troupe::farm {

struct clerk::tray {
  /// Waits for work. Returns none once the tray is closed.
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

clerk::clerk()
    : tray_{std::make_shared<tray>()}, thread_{[shared = tray_] {
        while (const std::function<void()> work = shared->take())
          work();
      }} {}

clerk::~clerk() {
  {
    const std::lock_guard lock{tray_->mutex};
    tray_->closed = true;
  }
  tray_->changed.notify_one();
  if (thread_.get_id() == std::this_thread::get_id())
    thread_.detach();
  else
    thread_.join();
}

void clerk::post(std::function<void()> work) {
  {
    const std::lock_guard lock{tray_->mutex};
    tray_->waiting.push_back(std::move(work));
  }
  tray_->changed.notify_one();
}

}  // namespace troupe::farm
