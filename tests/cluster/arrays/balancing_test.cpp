#include "cluster/arrays/balancing.hpp"

#include <random>
#include <set>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <troupe/array.hpp>

#include "tests/cluster/fixture.hpp"

namespace troupe::test {
namespace {

using namespace arrays;

/// Elements with known costs, which are balanced as the runtime would.
struct model {
  model(array_shape shape, int count, const std::function<double(array_index)>& cost)
      : where{"a", shape, in_blocks, count}, ranks{count} {
    for (std::uint64_t number = 0; number < where.size(); ++number) {
      costs.push_back(cost(where.index_of(number)));
      places.push_back(where.home_of(number));
    }
  }

  [[nodiscard]] std::vector<double> loads() const {
    std::vector<double> sums(ranks);
    for (std::size_t number = 0; number < costs.size(); ++number)
      sums[places[number]] += costs[number];
    return sums;
  }

  std::size_t balance() {
    const transfer_plan plan = plan_transfers(loads());
    std::vector<std::vector<element_load>> own(ranks);
    for (std::size_t number = 0; number < costs.size(); ++number)
      own[places[number]].push_back({number, costs[number]});
    std::size_t moves = 0;
    for (int rank = 0; rank < ranks; ++rank) {
      for (const element_move& each : choose_moves(where, rank, own[rank], plan)) {
        places[each.element.number] = each.to;
        ++moves;
      }
    }
    return moves;
  }

  [[nodiscard]] int neighbours_apart() const {
    int ends = 0;
    for (std::size_t number = 0; number < costs.size(); ++number) {
      for (const std::uint64_t other : where.neighbours_of(number))
        ends += places[other] != places[number] ? 1 : 0;
    }
    return ends / 2;
  }

  layout where;
  int ranks;
  std::vector<double> costs;
  std::vector<int> places;
};

TEST(balancing, moves_few_elements) {
  model tiles{{8, 8}, 2, [](array_index at) { return at.x < 2 ? 10 : 1; }};
  EXPECT_LE(tiles.balance(), 9);  // Seven heavy ones and two light ones make it even.
  EXPECT_LT(imbalance(tiles.loads()), 1.02);
  EXPECT_EQ(tiles.balance(), 0);
}

TEST(balancing, keeps_neighbours_together) {
  model tiles{{32, 32}, 2, [](array_index at) { return at.x < 16 ? 2 : 1; }};
  const std::size_t moves = tiles.balance();
  EXPECT_LT(imbalance(tiles.loads()), 1.02);
  EXPECT_GT(moves, 100);
  EXPECT_LE(tiles.neighbours_apart(), 32 + 16);  // Moves at random would part some 400.
}

TEST(balancing, spreads_elements_that_are_heavier_than_any_room) {
  model row{400, 100, [](array_index at) { return at.x < 4 ? 10 : 2; }};
  for (int round = 0; round < 3; ++round)
    row.balance();
  EXPECT_LE(std::ranges::max(row.loads()), 12);
}

RC_GTEST_PROP(balancing, comes_within_one_element_of_the_mean, (std::uint32_t seed)) {
  std::mt19937 random{seed};
  model tiles{{*rc::gen::inRange(1, 30), 20}, *rc::gen::inRange(1, 20), [&](array_index at) {
                return std::lognormal_distribution{}(random) * static_cast<double>(1 + at.x);
              }};
  const double before = std::ranges::max(tiles.loads());
  for (int round = 0; round < 3; ++round)
    tiles.balance();
  const std::vector<double> loads = tiles.loads();
  const double mean = std::ranges::max(loads) / imbalance(loads);
  RC_ASSERT(std::ranges::max(loads) <= std::max(before, mean * 1.05) * (1 + 1e-9));
  RC_ASSERT(std::ranges::max(loads) <= mean * 1.05 + std::ranges::max(tiles.costs));
}

/// The first four sleep in each step, and all start on rank 0.
struct sleeper {
  static void on(element<sleeper>& self, int steps) {
    if (self.index().x < 4)
      std::this_thread::sleep_for(10ms);
    self.end_step();
    if (steps > 1)
      self.array()[self.index()].send(steps - 1);
  }

  static int on(element<sleeper>& self, bool /*where*/) { return self.host().rank(); }
  void serialize(auto&) {}
};

class measured_balancing : public cluster_test {
 protected:
  actor_array<sleeper> run_steps(std::uint64_t balance_every) {
    const auto all = make_array<sleeper>(host, "sleepers", 12, {.balance_every = balance_every});
    if (host.rank() == 0)
      all.broadcast(4);
    host.quiesce();
    return all;
  }

  static std::size_t ranks_with_work(const actor_array<sleeper>& all) {
    std::set<int> ranks;
    for (int at = 0; at < 4; ++at)
      ranks.insert(all[at].ask(true));
    return ranks.size();
  }
};

TEST_F(measured_balancing, on_request_reports_the_load_before_and_after) {
  const auto all = run_steps(0);
  host.run([&](caf::blocking_actor*) {
    EXPECT_EQ(ranks_with_work(all), 1);
    const balance_report report = all.rebalance();
    EXPECT_NEAR(report.before, host.size(), 0.4 * (host.size() - 1) + 1e-9);
    EXPECT_EQ(report.after < report.before, host.size() > 1);
    EXPECT_EQ(report.moves > 0, host.size() > 1);
    EXPECT_GE(ranks_with_work(all), std::min(2, host.size()));
  });
}

TEST_F(measured_balancing, happens_by_itself_after_some_steps) {
  EXPECT_GE(ranks_with_work(run_steps(3)), std::min(2, host.size()));
}

}  // namespace
}  // namespace troupe::test
