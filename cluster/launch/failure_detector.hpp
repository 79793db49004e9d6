#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

#include "base/system/waiting.hpp"
#include "cluster/launch/handshake.hpp"
#include "cluster/launch/heartbeat_channel.hpp"

namespace troupe::cluster {

/// Ends the job when a rank is stopped or cut off, which MPI does not notice.
///
/// The ranks form a ring. At each tick a rank sends a heartbeat to the next, and listens for the
/// previous one. Silence is counted in ticks, not read from a clock, so the time for which the
/// listener itself was suspended does not count. The listener acts only while it is in a collective
/// call, which cannot complete without the silent rank. It tells rank 0, so that there is one
/// message, and speaks itself if rank 0 does not.
///
/// With background progress the ticks have a thread of their own. Otherwise they come from `poll`,
/// and a rank tells its listener when it begins and ceases to poll.
class failure_detector {
 public:
  /// Collective. There must be several ranks, and the layout must outlive this.
  failure_detector(MPI_Comm ranks, int rank, const cluster_layout& layout);
  failure_detector(const failure_detector&) = delete;
  failure_detector& operator=(const failure_detector&) = delete;
  ~failure_detector();

  /// Counts the collective calls that this rank is in. Any thread may call these.
  void enter_call() { ++calls_; }
  void leave_call() { --calls_; }

  /// For blocking progress, on the thread that moves messages. While that thread has promised to
  /// poll, it is a stall if it does not. Returns the earlier promise.
  bool promise_to_poll(bool promised);
  void poll();

  /// The ring closes around these ranks at the next tick. Any thread may call this.
  void leave_out(lost_ranks dead);

  /// Collective. Waits until the previous rank has come this far too.
  void close();

 private:
  using clock = std::chrono::steady_clock;

  /// What ranks say. A number from 0 up names a silent rank.
  enum word : int { here = -1, away = -2, closed = -3, ending = -4 };

  void stop_thread();
  void mend_ring();
  void tick();
  void listen();
  [[noreturn]] void end_job(int silent);

  heartbeat_channel channel_;
  int rank_;
  const cluster_layout& layout_;
  int size_;
  int next_;
  int previous_;
  std::chrono::duration<double> timeout_;
  clock::duration interval_;
  std::atomic<int> calls_{0};

  bool promised_;
  word last_heard_;
  clock::time_point next_tick_;
  std::int64_t silent_ticks_ = 0;
  std::optional<int> ticks_since_report_;

  std::mutex mutex_;  // Guards the next.
  lost_ranks dead_;

  std::atomic<bool> stopping_{false};
  base::wakeup wakeup_;
  std::thread thread_;
};

}  // namespace troupe::cluster
