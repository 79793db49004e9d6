#pragma once

#include <algorithm>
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

  void push(record task) {
    ++size_;
    ++tasks_by_needs_[task.needs];
    lanes_.at(lane_of(task)).push_back(std::move(task));
  }

  /// Adds what another queue's `share` gave.
  void merge(std::vector<record> tasks) {
    for (record& task : tasks)
      push(std::move(task));
    for (std::deque<record>& lane : lanes_)
      if (!lane.empty() && !lane.front().spawned &&
          !std::ranges::is_sorted(lane, {}, &record::ticket))
        std::ranges::sort(lane, {}, &record::ticket);
  }

  /// These two need a queue that is not empty.
  [[nodiscard]] const record& next() const {
    const std::deque<record>& lane = lanes_.at(first_lane());
    return lane.front().spawned ? lane.back() : lane.front();
  }

  record pop() {
    std::deque<record>& lane = lanes_.at(first_lane());
    const bool newest = lane.front().spawned;
    record task = std::move(newest ? lane.back() : lane.front());
    if (newest)
      lane.pop_back();
    else
      lane.pop_front();
    forget(task);
    return task;
  }

  /// Removes up to `most` tasks that fit into `room`. It takes every other one, so both
  /// sides get large and small subtrees alike, and both go on near the start of the input.
  /// The next `reserved` tasks stay.
  std::vector<record> share(std::size_t most, resources room, std::size_t reserved = 0) {
    std::vector<record> taken;
    if (most == 0 || std::ranges::none_of(tasks_by_needs_, [&](const auto& entry) {
          return room.cover(entry.first) && entry.second > 0;
        }))
      return taken;
    bool turn = false;
    for (std::deque<record>& lane : lanes_) {
      std::deque<record> kept;
      const std::size_t staying = std::min(reserved, lane.size());
      reserved -= staying;
      for (std::size_t index = 0; index < lane.size(); ++index) {
        record& task = lane[index];
        const std::size_t place_in_line = task.spawned ? lane.size() - 1 - index : index;
        const bool fits = place_in_line >= staying && room.cover(task.needs) && task.losses == 0;
        turn = turn != fits;
        if (fits && turn && taken.size() < most) {
          forget(task);
          taken.push_back(std::move(task));
        } else {
          kept.push_back(std::move(task));
        }
      }
      lane.swap(kept);
    }
    return taken;
  }

 private:
  static constexpr std::size_t lanes = 6;

  static std::size_t lane_of(const record& task) {
    return (2 * static_cast<std::size_t>(task.level)) + (task.spawned ? 0 : 1);
  }

  [[nodiscard]] std::size_t first_lane() const {
    return std::ranges::find_if_not(lanes_, &std::deque<record>::empty) - lanes_.begin();
  }

  void forget(const record& task) {
    --size_;
    --tasks_by_needs_[task.needs];
  }

  std::array<std::deque<record>, lanes> lanes_;
  std::map<resources, std::size_t> tasks_by_needs_;  // Spares a search when nothing fits.
  std::size_t size_ = 0;
};

}  // namespace troupe::stealing
