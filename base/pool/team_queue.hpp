#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <mutex>

#include <troupe/detail/worker.hpp>

namespace troupe::detail {

struct team;

/// The teams that still lack members.
///
/// One team fills at a time, so two can never each hold workers that the other needs. It also
/// means that teams lie in the same order on every worker's stack, and the newest can finish.
class team_queue {
 public:
  void add(team& waiting, priority level);

  [[nodiscard]] bool has(priority level) const {
    return unfilled_[static_cast<std::size_t>(level)] != 0;
  }

  /// Takes a place in the team that is filling and plays that part. False if there is none.
  bool join();

 private:
  std::array<std::atomic<std::size_t>, priorities> unfilled_{};
  std::mutex mutex_;
  std::array<std::deque<team*>, priorities> queues_;
  std::size_t filling_ = priorities;  // The queue whose first team has some of its members.
};

}  // namespace troupe::detail
