#include <algorithm>

#include <fmt/core.h>

#include <troupe/task_graph.hpp>
#include <troupe/task_group.hpp>

#include "base/core/messages.hpp"

namespace troupe {

struct task_graph::progress {
  const std::vector<entry>& entries;
  task_group& group;
  std::vector<std::atomic<std::size_t>> inputs_ended;

  void start(node task) {
    group.run([this, task] {
      entries[task].body();
      for (const node follower : entries[task].followers)
        if (++inputs_ended[follower] == entries[follower].inputs)
          start(follower);
    });
  }
};

task_graph::node task_graph::add(std::string name, std::function<void()> body,
                                 const std::vector<node>& after) {
  if (!body)
    base::refuse({}, "task '{}' has nothing to run", name);
  for (const node first : after)
    check_exists(first);
  const node added = entries_.size();
  entries_.push_back({std::move(name), std::move(body)});
  for (const node first : after)
    precede(first, added);
  return added;
}

void task_graph::check_exists(node task) const {
  if (task >= entries_.size())
    base::refuse({}, "there is no task {} in a graph of {}", task, entries_.size());
}

void task_graph::precede(node first, node second) {
  check_exists(first);
  check_exists(second);
  entries_[first].followers.push_back(second);
  ++entries_[second].inputs;
  may_have_cycle_ |= first >= second;
}

// A depth-first search with its own stack, since a chain may be millions of tasks long.
void task_graph::refuse_cycles() const {
  enum class mark : char { unseen, on_path, cleared };
  struct step {
    node task;
    std::size_t followers_seen;
  };
  std::vector<mark> marks(entries_.size());
  std::vector<step> path;
  const auto visit = [&](node task) {
    if (marks[task] == mark::on_path) {
      std::string shown;
      for (auto at = std::ranges::find(path, task, &step::task); at != path.end(); ++at)
        shown += entries_[at->task].name + " -> ";
      base::refuse({}, "the tasks form a cycle: {}{}", shown, entries_[task].name);
    }
    if (marks[task] == mark::unseen) {
      marks[task] = mark::on_path;
      path.push_back({task, 0});
    }
  };
  for (node root = 0; root < entries_.size(); ++root) {
    visit(root);
    while (!path.empty()) {
      step& last = path.back();
      const std::vector<node>& followers = entries_[last.task].followers;
      if (last.followers_seen < followers.size()) {
        visit(followers[last.followers_seen++]);
      } else {
        marks[last.task] = mark::cleared;
        path.pop_back();
      }
    }
  }
}

void task_graph::run(pool& threads, priority level) {
  task_group group{threads, level};
  run(group);
}

bool task_graph::run(task_group& group) {
  if (may_have_cycle_)
    refuse_cycles();
  may_have_cycle_ = false;
  progress state{entries_, group, std::vector<std::atomic<std::size_t>>(entries_.size())};
  group.run([&] {
    for (node task = 0; task < entries_.size(); ++task)
      if (entries_[task].inputs == 0)
        state.start(task);
  });
  return group.wait();
}

}  // namespace troupe
