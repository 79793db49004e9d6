#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include <troupe/detail/worker.hpp>

#include "base/pool/parking.hpp"
#include "base/pool/team_queue.hpp"
#include "base/system/waiting.hpp"

namespace troupe::detail {

/// The threads and queues behind a `pool`.
class scheduler {
 public:
  explicit scheduler(unsigned threads);

  void stop();
  void wait_idle();

  [[nodiscard]] unsigned size() const { return static_cast<unsigned>(workers_.size()); }
  [[nodiscard]] std::uint64_t finished() const;
  [[nodiscard]] std::uint64_t posted() const;

  void post(std::function<void()> body, priority level);

  /// Queues a task behind all those from outside the pool. Any thread may call this.
  void push_shared(task* item, task_type type, priority level);

  void add_team(team& waiting, unsigned members, priority level);

  void wake(const void* key) { parking_.wake(key); }
  void wake_one(task_type type) { parking_.wake_one(type); }

  /// Returns once `done()`, which must be followed by `wake(key)` when it turns true. A worker
  /// meanwhile does the work that `help` allows. Any other thread only sleeps.
  template <class Done>
  void wait(const void* key, helps help, Done done) {
    worker* self = worker_of(*this);
    if (self == nullptr)
      help = helps::never;
    task_type woken_for = task_types;
    int searches = 0;
    while (!done()) {
      found work = self != nullptr ? search(*self, help) : found{};
      woken_for = pass_on(woken_for, work);
      if (!work && self != nullptr)
        self->settle();
      if (!work && ++searches < searches_before_sleep) {
        base::relax();
        continue;
      }
      if (!work) {
        parking::ticket mine{key, help, self};
        parking_.enter(mine);
        if (self != nullptr)
          work = search(*self, help);
        if (!work && !done())
          parking_.sleep(mine);
        parking_.leave(mine);
        woken_for = mine.woken_for;
      }
      searches = 0;
      if (work) {
        // A wake that came after the search was meant for some other task.
        woken_for = pass_on(woken_for);
        perform(*self, work);
      }
    }
    pass_on(woken_for);
    if (self != nullptr)
      self->settle();
  }

 private:
  static constexpr int searches_before_sleep = 32;

  struct found {
    task* item = nullptr;
    task_type type = task_types;
    bool team = false;

    explicit operator bool() const { return item != nullptr || team; }
  };

  struct shared_queue {
    std::atomic<std::size_t> size{0};
    std::deque<task*> tasks;
  };

  void work(worker& self) noexcept;
  found search(worker& self, helps help);
  task* take(worker& self, task_type type, priority level);
  void perform(worker& self, const found& work);

  /// Hands a wake that this worker will not act on to another. Returns "not woken".
  task_type pass_on(task_type woken_for) {
    if (woken_for != task_types)
      wake_one(woken_for);
    return task_types;
  }

  /// The wake is spent if the search found that type of task, or showed that none is left.
  task_type pass_on(task_type woken_for, const found& work) {
    return work && work.type != woken_for ? pass_on(woken_for) : task_types;
  }

  parking parking_;
  std::vector<worker> workers_;
  std::vector<std::thread> threads_;
  team_queue teams_;
  std::mutex shared_mutex_;
  std::array<std::array<shared_queue, priorities>, task_types> shared_;
  std::atomic<std::uint64_t> posted_shared_{0};
  std::atomic<bool> stopping_{false};
};

}  // namespace troupe::detail
