#pragma once

#include <functional>
#include <memory>
#include <thread>

namespace troupe::farm {

/// A thread that does slow writes in order. The pool will not do: commands may hold all its slots
/// for hours.
class writer_thread {
 public:
  writer_thread();
  writer_thread(const writer_thread&) = delete;
  writer_thread& operator=(const writer_thread&) = delete;

  /// Drops the work that has not begun. The writer thread's own work may cause this call.
  ~writer_thread();

  /// `work` must not throw.
  void post(std::function<void()> work);

 private:
  struct work_queue;

  std::shared_ptr<work_queue> queue_;
  std::thread thread_;
};

}  // namespace troupe::farm
