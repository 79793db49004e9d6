#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include <troupe/detail/worker.hpp>

namespace troupe::detail {

/// What a waiting thread will do meanwhile. Each step includes those before it.
enum class helps { never, teams, groups, always };

constexpr bool takes(helps help, task_type type) {
  return help >= (type == grouped ? helps::groups : helps::always);
}

/// The threads that sleep until there is work, or until something they wait for has changed.
///
/// A thread calls `enter`, looks once more, perhaps calls `sleep`, and calls `leave`. A spawner
/// pushes and then reads `sleepers` with no fence between. `enter` makes up for that with the
/// membarrier system call, which runs a fence on every core that the process is using.
class parking {
 public:
  struct ticket {
    const void* key;  // Only compared, since the object may be gone by the time of the wake.
    helps help;
    worker* self;  // Null for a thread outside the pool.
    std::uint32_t rings_seen = 0;
    bool listed = false;
    task_type woken_for = task_types;
  };

  explicit parking(unsigned workers);

  void enter(ticket& mine);
  void sleep(const ticket& mine);
  void leave(ticket& mine);

  /// Wakes a worker that would take such a task, if one sleeps.
  void wake_one(task_type type);

  /// Wakes those who wait for `key`. Make the change first, with a sequentially consistent write.
  void wake(const void* key);

  void wake_workers();

  /// The key that is woken whenever the last worker goes to sleep.
  [[nodiscard]] const void* all_asleep() const { return this; }

  [[nodiscard]] const std::atomic<unsigned>* sleepers() const { return sleepers_.data(); }

 private:
  void set_listed(ticket& one, bool listed);
  std::atomic<std::uint32_t>& bell_of(const ticket& one);

  template <class Predicate>
  void wake_where(Predicate matches);

  alignas(64) std::array<std::atomic<unsigned>, task_types> sleepers_{};
  unsigned floor_;  // 1 without membarrier, which sends every spawn to `wake_one` for its fence.
  alignas(64) std::mutex mutex_;
  std::vector<ticket*> tickets_;
  unsigned workers_awake_;
  std::atomic<unsigned> keyed_{0};
  std::atomic<std::uint32_t> outside_bell_{0};
};

}  // namespace troupe::detail
