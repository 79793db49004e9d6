// The protocol alone, with messages delivered one at a time in a random order.
#include "actors/tasks/stealing/thief.hpp"

#include <algorithm>
#include <numeric>

#include <gtest/gtest.h>

#include "actors/tasks/stealing/ready_queue.hpp"

namespace troupe::stealing {
namespace {

/// A rank with one slot, whose task ends only when the test says so.
struct model_rank final : workload {
  state observe(interests /*wanted*/) override {
    return {queue.empty(), {running ? 0 : unlimited_cores}};
  }

  std::vector<record> share(resources room, bool round_up) override {
    return queue.share((queue.size() + (round_up ? 1 : 0)) / 2, room);
  }

  void accept(std::vector<record> tasks) override {
    queue.merge(std::move(tasks));
    start();
  }

  std::vector<std::pair<int, record>> recover(int /*dead*/) override { return {}; }

  void start() {
    if (!running && !queue.empty())
      running = queue.pop().ticket;
  }

  ready_queue queue;
  std::optional<std::uint64_t> running;
};

struct model {
  model(const std::vector<int>& nodes, unsigned seed) : ranks(nodes.size()), random{seed} {
    for (int self = 0; self < std::ssize(nodes); ++self)
      thieves
          .emplace_back(ranks[self], self, nodes,
                        [this, self](int to, steal_message message) {
                          if (message.is == steal_message::type::ask)
                            victims.push_back(to);
                          channels[{self, to}].push_back(std::move(message));
                        })
          .review();
  }

  void submit(std::size_t rank) {
    ranks[rank].accept({{.ticket = submitted++}});
    thieves[rank].review();
  }

  void end_task(std::size_t rank) {
    if (const auto ticket = std::exchange(ranks[rank].running, std::nullopt))
      ended.push_back(*ticket);
    ranks[rank].start();
    thieves[rank].review();
  }

  /// Returns whether the ranks fell silent. Each pair's messages keep their order.
  bool deliver(std::size_t most) {
    for (; most > 0 && !channels.empty(); --most) {
      const auto channel =
          std::next(channels.begin(), static_cast<int>(random() % channels.size()));
      const int to = channel->first.second;
      steal_message message = std::move(channel->second.front());
      channel->second.pop_front();
      if (channel->second.empty())
        channels.erase(channel);
      thieves[to].receive(std::move(message));
    }
    return channels.empty();
  }

  std::vector<model_rank> ranks;
  std::deque<thief> thieves;
  std::map<std::pair<int, int>, std::deque<steal_message>> channels;
  std::mt19937 random;
  std::uint64_t submitted = 0;
  std::vector<std::uint64_t> ended;
  std::vector<int> victims;
};

constexpr std::size_t many = 100'000;

TEST(thief, ranks_fall_silent_with_no_task_queued_while_one_is_idle_and_each_runs_once) {
  for (unsigned size = 1; size <= 33; ++size) {
    model all{std::vector<int>(size), size};
    for (int step = 0; step < 2000; ++step) {
      const auto busy = std::ranges::count_if(all.ranks, [](auto& r) { return !!r.running; });
      const std::size_t rank = all.random() % size;
      // Hovers around one task for each rank, where the last idle rank is hardest to find.
      if (all.random() % 4 < (busy < size ? 3U : 1U))
        all.submit(rank);
      else
        all.end_task(rank);
      if (all.random() % 4 > 0) {
        all.deliver(all.random() % 8);
        continue;
      }
      ASSERT_TRUE(all.deliver(many)) << size << " ranks";
      ASSERT_TRUE(std::ranges::all_of(all.ranks, [](auto& r) { return !!r.running; }) ||
                  std::ranges::all_of(all.ranks, [](auto& r) { return r.queue.empty(); }))
          << size << " ranks, step " << step;
    }
    for (std::size_t step = 0; step < many && all.ended.size() < all.submitted; ++step) {
      all.end_task(step % size);
      all.deliver(many);
    }
    std::vector<std::uint64_t> expected(all.submitted);
    std::iota(expected.begin(), expected.end(), 0);
    std::ranges::sort(all.ended);
    EXPECT_EQ(all.ended, expected);
  }
}

TEST(thief, asks_on_its_own_node_first) {
  model all{{0, 0, 0, 0, 4, 4, 4, 4}, 1};
  for (int round = 0; round < 20; ++round) {
    all.deliver(many);
    all.submit(5);
    all.victims.clear();
    all.end_task(5);
    all.deliver(many);
    ASSERT_EQ(all.victims.size(), 3U);
    EXPECT_GE(std::min(all.victims[0], all.victims[1]), 4);
  }
}

TEST(ready_queue, a_share_is_every_other_task_that_fits) {
  ready_queue queue;
  for (std::uint64_t ticket = 0; ticket < 8; ++ticket)
    queue.push({.needs = {.cores = ticket < 2 ? 4U : 1U}, .ticket = ticket});
  std::vector<std::uint64_t> taken;
  for (const record& task : queue.share(4, {2}))
    taken.push_back(task.ticket);
  EXPECT_EQ(taken, (std::vector<std::uint64_t>{2, 4, 6}));
  EXPECT_EQ(queue.size(), 5U);
}

TEST(ready_queue, a_share_leaves_the_tasks_that_are_about_to_start) {
  for (const bool spawned : {false, true}) {
    ready_queue queue;
    queue.push({.spawned = spawned, .ticket = 0});
    queue.push({.spawned = spawned, .ticket = 1});
    const std::uint64_t next = queue.next().ticket;
    EXPECT_EQ(queue.share(1, {1}, 1).size(), 1U);
    EXPECT_EQ(queue.pop().ticket, next);
  }
}

}  // namespace
}  // namespace troupe::stealing
