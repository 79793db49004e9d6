// Elements move at random on many ranks with unequal delays, while they send, ask and reduce.

#include <numeric>
#include <random>

#include <troupe/array.hpp>

#include "cluster/runtime/simulation.hpp"
#include "tests/cluster/fixture.hpp"

namespace troupe::test {
namespace {

constexpr int ranks = 24;
constexpr int elements = 61;
constexpr int rounds = 12;
constexpr int letters_per_round = 6;
constexpr int letters_from_each_rank = 60;

/// A sender is an element's index, or `elements` plus a rank.
struct letter {
  int sender = 0;
  int count = 0;  // Of this sender's letters to this element.
  void serialize(auto& archive) { archive(sender, count); }
};

struct receipt {
  void serialize(auto&) {}
};

struct next_round {
  int number = 0;
  caf::actor judge;
  void serialize(auto& archive) { archive(number, judge); }
};

struct tally {
  int letters = 0;
  int receipts = 0;
  int moves = 0;
  void serialize(auto& archive) { archive(letters, receipts, moves); }
};

double share_of(std::int64_t index, int round) {
  return std::pow(-1.7, index % 23) / (round + 3);
}

/// The reduction's tree, written as a recursion.
double tree_sum(int first, int width, int round) {
  if (width == 1)
    return share_of(first, round);
  const double left = tree_sum(first, width / 2, round);
  return first + width / 2 < elements ? left + tree_sum(first + width / 2, width / 2, round) : left;
}

struct wanderer {
  receipt on(element<wanderer>& self, letter arrived) {
    EXPECT_EQ(arrived.count, heard[arrived.sender]++) << "from " << arrived.sender;
    ++so_far.letters;
    perhaps_move(self);
    return {};
  }

  void on(element<wanderer>& self, receipt /*answer*/) {
    ++so_far.receipts;
    perhaps_move(self);
  }

  void on(element<wanderer>& self, const next_round& round) {
    EXPECT_EQ(round.number, rounds_seen++);
    const int own = static_cast<int>(self.index().x);
    for (int count = 0; count < letters_per_round; ++count) {
      const int to = (own + draw(4) * 15) % elements;  // Few partners, so that order matters.
      if (count == 0)
        self.array()[to].request(self, letter{own, told[to]++});
      else
        self.array()[to].send(letter{own, told[to]++});
    }
    self.array()[draw(elements)].move_to(draw(ranks));
    self.send(round.judge, own, round.number);
    self.contribute(share_of(own, round.number), std::plus<>{}, round.judge);
    perhaps_move(self);
  }

  tally on(element<wanderer>& /*self*/, const tally& /*question*/) const { return so_far; }

  void perhaps_move(element<wanderer>& self) {
    if (draw(3) == 0) {
      self.move_to(draw(ranks));
      ++so_far.moves;
    }
  }

  int draw(int below) {
    random = std::minstd_rand{random}();
    return static_cast<int>(random % below);
  }

  void serialize(auto& archive) { archive(random, heard, told, so_far, rounds_seen); }

  std::uint64_t random = 1;
  std::map<int, int> heard{};
  std::map<int, int> told{};
  tally so_far{};
  int rounds_seen = 0;
};

void take_part(runtime& host, std::uint64_t seed) {
  const auto all = make_array<wanderer>(
      host, "wanderers", elements, {.placement = seed % 2 == 0 ? cyclic : in_blocks},
      [&](array_index at) { return wanderer{seed * 1000 + at.x + 1}; });
  std::vector<double> sums;
  std::vector<int> rounds_of(elements);
  const auto judge = [&]() -> caf::behavior {
    return {[&](double sum) { sums.push_back(sum); },
            [&](int from, int round) { EXPECT_EQ(round, rounds_of[from]++); }};
  };
  const caf::actor own_judge = host.system().spawn(judge);
  int answers = 0;
  host.system().spawn([&](caf::event_based_actor* self) {
    std::mt19937 random(seed + host.rank());
    std::map<int, int> told;
    for (int count = 0; count < letters_from_each_rank; ++count) {
      const auto to = static_cast<int>(random() % 8 * 7);
      const letter next{elements + host.rank(), told[to]++};
      if (count % 2 == 0)
        all[to].request(self, next, [&](receipt) { ++answers; });
      else
        all[to].send(next);
      if (host.rank() == 5 && count < rounds)
        all.broadcast(next_round{count, own_judge});
    }
  });
  host.quiesce();
  EXPECT_EQ(answers, letters_from_each_rank / 2);
  if (host.rank() != 5)
    return;
  EXPECT_THAT(rounds_of, testing::Each(rounds));
  ASSERT_EQ(sums.size(), rounds);
  for (int round = 0; round < rounds; ++round)
    EXPECT_EQ(sums[round], tree_sum(0, 64, round));
  int letters = 0;
  int moves = 0;
  for (int at = 0; at < elements; ++at) {
    const tally found = all[at].ask(tally{});
    EXPECT_EQ(found.receipts, rounds);
    letters += found.letters;
    moves += found.moves;
  }
  EXPECT_EQ(letters, elements * rounds * letters_per_round + ranks * letters_from_each_rank);
  EXPECT_GT(moves, 1000);
}

TEST(migration_in_process, every_message_arrives_once_and_in_order) {
  for (const std::uint64_t seed : {1, 2, 3, 4}) {
    cluster::run_in_process({ranks, 2ms, seed},
                            {.threads = seed == 4 ? 2U : 1U, .slow_handler = 60s},
                            [&](runtime& host) { take_part(host, seed); });
  }
}

struct adder {
  static void on(element<adder>& self, const caf::actor& to) {
    self.contribute(1, std::plus<>{}, to);
  }
  void serialize(auto&) {}
};

TEST(reductions_in_process, have_no_funnel) {
  const auto counts =
      cluster::run_in_process({64}, {.threads = 1, .slow_handler = 60s}, [](runtime& host) {
        const auto all = make_array<adder>(host, "adders", 6400);
        host.run([&](caf::blocking_actor* self) {
          if (host.rank() != 0)
            return;
          all.broadcast(caf::actor_cast<caf::actor>(self));
          self->receive([](int count) { EXPECT_EQ(count, 6400); });
        });
      });
  // A contribution has over 40 bytes, so all of them would be 256,000.
  EXPECT_LT(counts[0].bytes_received, 30'000);
}

}  // namespace
}  // namespace troupe::test
