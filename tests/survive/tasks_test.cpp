// Tasks on ranks that die.

#include <atomic>
#include <random>

#include "tests/mortal_ranks.hpp"
#include "tests/survive/tree_sum.hpp"

namespace troupe::test {
namespace {

/// Kills one or two ranks other than rank 0, within that time.
std::jthread kill_some(mortal_ranks& ranks, int size, unsigned seed, int milliseconds) {
  return std::jthread{[&ranks, size, seed, milliseconds] {
    std::mt19937 random{seed};
    for (unsigned left = 1 + seed % 2; left > 0; --left) {
      std::this_thread::sleep_for(std::chrono::microseconds{random() % (500 * milliseconds)});
      ranks.kill(1 + static_cast<int>(random() % (size - 1)));
    }
  }};
}

TEST(tasks_in_process, a_recursion_gives_the_unbroken_sum) {
  constexpr std::uint64_t count = 300;
  for (unsigned seed = 0; seed < 25; ++seed) {
    const int size = 4 + static_cast<int>(seed % 5);
    mortal_ranks ranks{size, 2, seed};
    const auto errors = ranks.run([&](runtime& host) {
      task_scheduler scheduler{host};
      if (host.rank() == 0) {
        const std::jthread killer = kill_some(ranks, size, seed, 60);
        EXPECT_EQ(scheduler.submit(tree_sum(0, count, {})).get(),
                  (count - 1) * count * (2 * count - 1) / 6);
      }
      scheduler.finish();
    });
    ASSERT_THAT(errors, all_succeed()) << "seed " << seed;
  }
}

TEST(tasks_in_process, no_detached_task_is_lost_with_the_rank_that_spawned_it) {
  constexpr int nodes = 255;
  for (unsigned seed = 0; seed < 10; ++seed) {
    mortal_ranks ranks{5, 2, seed};
    std::vector<std::atomic<int>> visits(nodes);
    const task_type<void(int)> visit{"visit", [&](task_context& context, int node) {
                                       std::this_thread::sleep_for(1ms);
                                       if (!ranks.is_dead(context.rank()))
                                         ++visits[node];
                                       for (int child = 2 * node + 1;
                                            child < std::min(nodes, 2 * node + 3); ++child)
                                         context.spawn_detached(visit(child));
                                     }};
    const auto errors = ranks.run([&](runtime& host) {
      task_scheduler scheduler{host};
      if (host.rank() == 0) {
        scheduler.submit_detached(visit(0));
        kill_some(ranks, 5, seed, 60);
      }
      scheduler.finish();
    });
    ASSERT_THAT(errors, all_succeed()) << "seed " << seed;
    EXPECT_EQ(std::count(visits.begin(), visits.end(), 0), 0) << "seed " << seed;
  }
}

TEST(tasks_in_process, a_task_that_keeps_killing_its_rank_is_given_up_and_no_other) {
  mortal_ranks ranks{6, 5};
  ranks.options.threads = 2;
  std::mutex mutex;
  std::vector<unsigned> attempts;
  std::atomic<bool> has_begun = false;
  const task_type<int(int)> risky{"risky", [&](task_context& context, int number) {
                                    // Rank 0 stays busy, so that another has to steal the killer.
                                    while (context.rank() == 0 && !has_begun)
                                      std::this_thread::sleep_for(1ms);
                                    if (number == 2 && !ranks.is_dead(context.rank())) {
                                      has_begun = true;
                                      const std::lock_guard lock{mutex};
                                      attempts.push_back(context.attempt());
                                      ranks.kill(context.rank());
                                    }
                                    std::this_thread::sleep_for(5ms);
                                    return number;
                                  }};
  const auto errors = ranks.run([&](runtime& host) {
    task_scheduler scheduler{host};
    std::vector<task_future<int>> futures;
    for (int number = 0; host.rank() == 0 && number < 60; ++number)
      futures.push_back(scheduler.submit(risky(number)));
    for (int number = 0; const task_future<int>& each : futures) {
      if (number == 2)
        EXPECT_THAT([&] { each.get(); },
                    ThrowsMessage<error>(HasSubstr("given up, since its rank died 3 times")));
      else
        EXPECT_EQ(each.get(), number);
      ++number;
    }
    scheduler.finish();
  });
  EXPECT_THAT(errors, all_succeed());
  EXPECT_THAT(attempts, testing::ElementsAre(1, 2, 3));
}

}  // namespace
}  // namespace troupe::test
