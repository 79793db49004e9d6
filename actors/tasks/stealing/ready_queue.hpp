#pragma once

#include <array>
#include <deque>
#include <map>
#include <vector>

#include "actors/tasks/stealing/record.hpp"

namespace troupe::stealing {

/// One rank's tasks that have not started. Within a priority, the newest spawned task is next,
/// which bounds the memory of a recursion, and then the oldest submitted one.
class ready_queue {
 public:
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

  void push(record task);

  /// Adds what another queue's `share` gave.
  void merge(std::vector<record> tasks);

  /// These two need a queue that is not empty.
  [[nodiscard]] const record& next() const;
  record pop();

  /// Removes up to `most` tasks that need at most `room` cores. It takes every other one, so both
  /// sides get large and small subtrees alike, and both go on near the start of the input.
  /// The next `reserved` tasks stay.
  std::vector<record> share(std::size_t most, unsigned room, std::size_t reserved = 0);

 private:
  static constexpr std::size_t lanes = 6;

  static std::size_t lane_of(const record& task);
  [[nodiscard]] std::size_t first_lane() const;
  void forget(const record& task);

  std::array<std::deque<record>, lanes> lanes_;
  std::map<unsigned, std::size_t> tasks_by_cores_;  // Spares a search when nothing fits.
  std::size_t size_ = 0;
};

}  // namespace troupe::stealing
