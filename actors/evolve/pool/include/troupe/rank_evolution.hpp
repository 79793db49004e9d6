#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <troupe/pool_evolution.hpp>
#include <troupe/tasks.hpp>

namespace troupe {

/// An evolution map that runs on all ranks, as tasks of their stealing schedulers. `T` is
/// default-constructible, copyable and serializable by Cereal.
///
/// Like a `task_type`, it must exist on every rank, most simply as a constant at namespace scope.
template <class T>
class rank_map {
 public:
  /// Throws `error` if a task type has that name.
  rank_map(const std::string& name, std::function<void(T&, random_stream&)> change)
      : task_{name, [change = std::move(change)](task_context&, random_key key, std::uint64_t first,
                                                 std::vector<T> part) {
                for (std::size_t i = 0; i < part.size(); ++i) {
                  random_stream random{key, first + i};
                  change(part[i], random);
                }
                return part;
              }} {}

  /// The map for `evolution_phases::evolve`, for a run on one rank and outside its pool. A task
  /// holds `per_task` individuals, and the phase's degree is the most tasks under way, 1024 by
  /// default. Whatever ends the phase, it first waits for those.
  [[nodiscard]] evolution_map<T> on(task_scheduler& scheduler, std::size_t per_task = 1) const {
    if (per_task == 0)
      throw input_error{"a task of a rank_map needs at least 1 individual"};
    return [this, &scheduler, per_task](std::span<T> all, const evolution_phase& phase) {
      // A worker that waited here might be the only one that could run the tasks.
      if (detail::this_worker != nullptr)
        throw error{"a rank_map cannot be used from a thread of a pool"};
      std::deque<task_future<std::vector<T>>> under_way;
      try {
        spread(scheduler, per_task, all, phase, under_way);
      } catch (...) {
        for (const auto& task : under_way)
          wait_out(task);
        throw;
      }
    };
  }

 private:
  void spread(task_scheduler& scheduler, std::size_t per_task, std::span<T> all,
              const evolution_phase& phase,
              std::deque<task_future<std::vector<T>>>& under_way) const {
    const std::size_t window = phase.degree() == 0 ? 1024 : phase.degree();
    for (std::size_t sent = 0, received = 0; received < all.size();) {
      phase.throw_if_stopped();
      if (sent < all.size() && under_way.size() < window) {
        const std::span<T> part = all.subspan(sent, std::min(per_task, all.size() - sent));
        under_way.push_back(scheduler.submit(
            task_(phase.key(), sent,
                  std::vector<T>(std::move_iterator{part.begin()}, std::move_iterator{part.end()})),
            {.level = phase.level()}));
        sent += part.size();
      } else {
        for (T& individual : under_way.front().get())
          all[received++] = std::move(individual);
        under_way.pop_front();
      }
    }
  }

  static void wait_out(const task_future<std::vector<T>>& task) {
    try {
      task.get();
    } catch (const error&) {  // NOLINT(bugprone-empty-catch): an earlier one is being thrown.
    }
  }

  task_type<std::vector<T>(random_key, std::uint64_t, std::vector<T>)> task_;
};

}  // namespace troupe
