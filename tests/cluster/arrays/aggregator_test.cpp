#include <atomic>
#include <numeric>
#include <random>

#include <troupe/aggregator.hpp>
#include <troupe/shared_bound.hpp>

#include "cluster/runtime/simulation.hpp"
#include "tests/cluster/fixture.hpp"

namespace troupe::test {
namespace {

struct update {
  int from = 0;
  int to = 0;
  int count = 0;  // Of that sender's updates for that rank.
};

/// Every rank pushes to all at random, and each checks what it gets against the same random
/// numbers.
void push_at_random(runtime& host, int pushes) {
  const auto for_each_of = [&](int from, const auto& visit) {
    std::minstd_rand random(from + 1);
    std::vector<int> counts(host.size());
    for (int pushed = 0; pushed < pushes; ++pushed) {
      const auto to = static_cast<int>(random() % host.size());
      visit(update{from, to, counts[to]++});
    }
  };
  std::vector<int> got(host.size());
  int wrong = 0;
  const update_receivers<update> owners{
      host, [&](const update& each) {
        wrong += each.to != host.rank() || each.count != got[each.from]++ ? 1 : 0;
      }};
  host.run([&](caf::blocking_actor*) {
    aggregator<update> out{owners};
    for_each_of(host.rank(), [&](const update& each) { out.push(each.to, each); });
  });
  EXPECT_EQ(wrong, 0);
  for (const int from : {0, host.size() / 2, host.size() - 1}) {
    int expected = 0;
    for_each_of(from, [&](const update& each) { expected += each.to == host.rank() ? 1 : 0; });
    EXPECT_EQ(got[from], expected);
  }
}

/// Each update of a height above 0 causes two more on other ranks.
void grow_a_tree(runtime& host, int height) {
  int seen = 0;
  const update_receivers<int> owners{host, [&](int left, aggregator<int>& more) {
                                       ++seen;
                                       for (int child = 0; left > 0 && child < 2; ++child)
                                         more.push((host.rank() * 7 + seen + child) % host.size(),
                                                   left - 1);
                                     }};
  if (host.rank() == 0)
    aggregator<int>{owners}.push(0, height);
  host.quiesce();
  const std::vector<int> all = host.all_gather(seen);
  EXPECT_EQ(std::reduce(all.begin(), all.end()), (2 << height) - 1);
}

class aggregation : public cluster_test {
 protected:
  aggregation() : cluster_test{{.mailbox_limit = 128 << 10}} {}
};

TEST_F(aggregation, every_update_arrives_once_and_in_order) {
  push_at_random(host, 100'000);
}

TEST_F(aggregation, quiescence_includes_the_updates_of_handlers) {
  grow_a_tree(host, 16);
}

TEST_F(aggregation, an_actor_need_not_flush_even_if_it_quits) {
  int got = 0;
  const update_receivers<int> owners{host, [&](int more) { got += more; }};
  for (const bool quits : {false, true}) {
    host.system().spawn([&, quits](caf::event_based_actor* self) -> caf::behavior {
      aggregator<int> out{self, owners};
      out.push(next(), 1);
      out.push(host.rank(), 10);
      if (quits)
        self->quit();
      return {[out](int) {}};
    });
  }
  host.quiesce();
  EXPECT_EQ(got, 22);
}

TEST_F(aggregation, an_actor_can_wait_for_room) {
  constexpr int total = 500'000;
  int got = 0;
  int pushed = 0;
  std::atomic<int> waits = 0;
  std::atomic<bool> paused = false;
  // Receivers take nothing until every producer has run out of room, however slow it is.
  std::atomic<bool> open = host.size() == 1;
  const update_receivers<int> owners{host, [&](int) {
                                       open.wait(false);
                                       ++got;
                                     }};
  host.system().spawn([&](caf::event_based_actor* self) {
    aggregator<int> out{self, owners};
    auto pump = [&, out]() mutable {
      for (; pushed < total && out.has_room(); ++pushed)
        out.push(next(), 1);
      waits += pushed < total ? 1 : 0;
      paused = true;
      paused.notify_all();
    };
    out.on_room(pump);
    pump();
  });
  paused.wait(false);
  host.all_gather(0);
  open = true;
  open.notify_all();
  host.quiesce();
  EXPECT_EQ(got, total);
  EXPECT_EQ(waits > 0, host.size() > 1);
}

TEST_F(aggregation, a_bad_rank_or_a_handler_that_throws_fails_the_run) {
  const update_receivers<int> owners{host, [](int) { throw std::runtime_error{"boom"}; }};
  const auto push_to = [&](int rank) {
    host.run([&](caf::blocking_actor*) { aggregator<int>{owners}.push(rank, 1); });
  };
  EXPECT_THAT([&] { push_to(host.size()); }, ThrowsMessage<error>(HasSubstr("there is no rank")));
  EXPECT_THAT([&] { push_to(-1); }, ThrowsMessage<error>(HasSubstr("there is no rank -1")));
  EXPECT_THAT([&] { push_to(0); },
              ThrowsMessage<error>(HasSubstr("rank 0, a handler of updates: boom")));
}

TEST_F(aggregation, a_handler_may_push_to_other_receivers_but_to_its_own_only_as_told) {
  int got = 0;
  const update_receivers<int> last{host, [&](int) { ++got; }};
  const update_receivers<int> first{
      host, [&](int kind) { aggregator<int>{kind == 0 ? last : first}.push(host.rank(), 0); }};
  const auto push = [&](int kind) {
    host.run([&](caf::blocking_actor*) { aggregator<int>{first}.push(next(), kind); });
  };
  push(0);
  EXPECT_EQ(got, 1);
  EXPECT_THAT([&] { push(1); }, ThrowsMessage<error>(HasSubstr("as the second parameter")));
}

TEST(aggregation_in_process, goes_through_relays) {
  constexpr int ranks = 150;  // Its last group is smaller than the others.
  const runtime_options crowded{.threads = 1, .slow_handler = 60s};
  cluster::run_in_process({ranks, 500us, 1}, crowded, [](runtime& host) {
    push_at_random(host, 2000);
    grow_a_tree(host, 10);
  });
  // With one batch for each rank, each would send over 149 messages.
  const auto counts = cluster::run_in_process({ranks}, crowded, [](runtime& host) {
    const update_receivers<int> owners{host, [](int) {}};
    aggregator<int> out{owners};
    for (int rank = 0; host.rank() == ranks - 1 && rank < ranks; ++rank)
      out.push(rank, 1);
  });
  EXPECT_LT(counts.back().messages_sent, 70);
}

using shared_bounds = cluster_test;

TEST_F(shared_bounds, every_rank_ends_with_the_best_value) {
  shared_min<double> least{host, "least"};
  shared_max<int> most{host, "most", -5 - host.rank()};
  shared_max<std::uint64_t> largest{host, "largest"};
  EXPECT_EQ(least.get(), std::numeric_limits<double>::infinity());
  EXPECT_EQ(most.get(), -5);
  EXPECT_FALSE(least.improve(std::nan("")));
  host.all_gather(0);
  for (int step = 0; step < 100; ++step) {
    least.improve(10 - 0.25 * step - host.rank());
    most.improve(step + host.rank() - 50);
  }
  largest.improve(~std::uint64_t{0} - host.rank());
  host.quiesce();
  EXPECT_EQ(least.get(), 10 - 0.25 * 99 - (host.size() - 1));
  EXPECT_EQ(most.get(), 48 + host.size());
  EXPECT_EQ(largest.get(), ~std::uint64_t{0});
  EXPECT_FALSE(most.improve(most.get()));
}

TEST(shared_bounds_in_process, an_improvement_reaches_all_from_any) {
  cluster::run_in_process({90, 500us, 2}, {.threads = 1, .slow_handler = 60s}, [](runtime& host) {
    shared_min<float> least{host, "least"};
    least.improve(static_cast<float>(std::abs(host.rank() - 83)) - 0.5F);
    host.quiesce();
    EXPECT_EQ(least.get(), -0.5F);
  });
}

}  // namespace
}  // namespace troupe::test
