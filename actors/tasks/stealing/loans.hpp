#pragma once

#include <map>
#include <set>
#include <vector>

#include "actors/tasks/stealing/record.hpp"

namespace troupe::stealing {

/// Where ranks may die, a scheduler keeps a copy of each of its tasks that has been stolen.
///
/// It does not follow a task from thief to thief. Instead, whoever wants to start the task claims
/// it first. After a death, every task that no living rank has claimed is issued again, and older
/// copies are refused. So it never runs on two living ranks, and only one result counts.
class loan_book {
 public:
  void lend(record& task) {
    task.issue = 1;
    loans_.emplace(task.ticket, loan{task});
  }

  bool grant(const claim& wanted) {
    const auto found = loans_.find(wanted.ticket);
    if (found == loans_.end() || found->second.task.issue != wanted.issue || is_dead(wanted.runner))
      return false;
    found->second.runner = wanted.runner;
    return true;
  }

  /// Returns whether this outcome is the one that counts.
  bool settle(const outcome& ended) {
    const auto found = loans_.find(ended.ticket);
    if (found == loans_.end() || found->second.task.issue != ended.issue)
      return false;
    loans_.erase(found);
    return true;
  }

  /// New copies of the tasks that may have been lost with that scheduler.
  std::vector<record> reissue(int dead) {
    dead_.insert(dead);
    std::vector<record> copies;
    for (auto& [ticket, each] : loans_) {
      if (each.runner != nobody && each.runner != dead)
        continue;
      if (std::exchange(each.runner, nobody) == dead)
        ++each.task.losses;
      ++each.task.issue;
      copies.push_back(each.task);
    }
    return copies;
  }

  [[nodiscard]] bool is_dead(int scheduler) const { return dead_.contains(scheduler); }

  void clear() { loans_.clear(); }

 private:
  static constexpr int nobody = -1;

  struct loan {
    record task;
    int runner = nobody;
  };

  std::map<std::uint64_t, loan> loans_;
  std::set<int> dead_;
};

}  // namespace troupe::stealing
