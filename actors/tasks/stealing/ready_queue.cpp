#include "actors/tasks/stealing/ready_queue.hpp"

#include <algorithm>

namespace troupe::stealing {

std::size_t ready_queue::lane_of(const record& task) {
  return (2 * static_cast<std::size_t>(task.options.level)) + (task.spawned ? 0 : 1);
}

std::size_t ready_queue::first_lane() const {
  return std::ranges::find_if_not(lanes_, &std::deque<record>::empty) - lanes_.begin();
}

void ready_queue::push(record task) {
  ++size_;
  ++tasks_by_cores_[task.options.cores];
  lanes_.at(lane_of(task)).push_back(std::move(task));
}

void ready_queue::forget(const record& task) {
  --size_;
  --tasks_by_cores_[task.options.cores];
}

void ready_queue::merge(std::vector<record> tasks) {
  for (record& task : tasks)
    push(std::move(task));
  for (std::deque<record>& lane : lanes_)
    if (!lane.empty() && !lane.front().spawned &&
        !std::ranges::is_sorted(lane, {}, &record::ticket))
      std::ranges::sort(lane, {}, &record::ticket);
}

const record& ready_queue::next() const {
  const std::deque<record>& lane = lanes_.at(first_lane());
  return lane.front().spawned ? lane.back() : lane.front();
}

record ready_queue::pop() {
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

std::vector<record> ready_queue::share(std::size_t most, unsigned room, std::size_t reserved) {
  std::vector<record> taken;
  if (most == 0 || std::ranges::none_of(tasks_by_cores_, [&](const auto& entry) {
        return entry.first <= room && entry.second > 0;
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
      const bool fits = place_in_line >= staying && task.options.cores <= room;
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

}  // namespace troupe::stealing
