#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <ctime>
#include <mutex>
#include <thread>

namespace troupe::base {

/// Tells the processor that this thread is spinning.
inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// A steady time that is some milliseconds behind, and much cheaper to read than the exact one.
inline std::chrono::nanoseconds coarse_time() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds{now.tv_sec} + std::chrono::nanoseconds{now.tv_nsec};
}

/// A lock for sections of a few instructions. It yields in case the holder has lost its core.
class spin_lock {
 public:
  bool try_lock() { return !held_.exchange(true, std::memory_order_acquire); }

  void lock() {
    for (int spins = 0; !try_lock(); ++spins) {
      if (spins < 64)
        relax();
      else
        std::this_thread::yield();
    }
  }

  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_{false};
};

/// Wakes one sleeper. A ring is remembered until the next wait, and is cheap while nobody sleeps.
class wakeup {
 public:
  void signal() {
    if (state_.exchange(signalled) == sleeping) {
      const std::lock_guard lock{mutex_};
      woken_.notify_one();
    }
  }

  /// Whether the bell rang since the last call or wait.
  bool take() { return state_.load() == signalled && state_.exchange(quiet) == signalled; }

  /// Sleeps until the bell rings or the time is up. One thread at a time may wait.
  bool wait_for(std::chrono::nanoseconds time) {
    std::unique_lock lock{mutex_};
    if (state_.exchange(sleeping) == signalled) {
      state_.exchange(quiet);
      return true;
    }
    woken_.wait_for(lock, time, [&] { return state_.load() == signalled; });
    return state_.exchange(quiet) == signalled;
  }

 private:
  enum state { quiet, signalled, sleeping };
  std::atomic<state> state_{quiet};
  std::mutex mutex_;
  std::condition_variable woken_;
};

/// Adds to a counter that only this thread writes, without a locked instruction.
inline void count_up(std::atomic<std::uint64_t>& counter) {
  counter.store(counter.load(std::memory_order_relaxed) + 1, std::memory_order_release);
}

}  // namespace troupe::base
