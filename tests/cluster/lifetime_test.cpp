// An actor lives as long as any rank has a handle to it, and no longer.

#include <random>

#include <caf/send.hpp>
#include <malloc.h>

#include "cluster/runtime/simulation.hpp"
#include "tests/cluster/fixture.hpp"

namespace troupe::test {
namespace {

/// Keeps the last handle that it was given, and passes it on when asked.
caf::behavior holder(caf::event_based_actor* self, const std::shared_ptr<int>& witness) {
  const auto kept = std::make_shared<caf::actor>();
  return {[kept, witness](caf::put_atom, const caf::actor& given) { *kept = given; },
          [kept, self](caf::forward_atom, const caf::actor& to) {
            self->send(to, caf::put_atom_v, std::exchange(*kept, nullptr));
          },
          [](int number) { return number; },
          [self](caf::close_atom) { self->quit(caf::sec::end_of_stream); }};
}

class lifetime : public cluster_test {
 protected:
  /// The actors on this rank that were given the witness, once everything is quiet.
  long alive() {
    host.quiesce();
    const long count = witness.use_count() - 1;
    host.all_gather(0);  // No rank goes on before all have counted.
    return count;
  }

  caf::actor unwitnessed() { return neighbour(holder, std::shared_ptr<int>{}); }

  const std::shared_ptr<int> witness = std::make_shared<int>();
};

TEST_F(lifetime, an_actor_ends_with_the_last_handle_on_another_rank) {
  caf::actor remote = neighbour(holder, witness);
  EXPECT_EQ(alive(), 1);
  host.run([&](caf::blocking_actor* self) { EXPECT_EQ(ask<int>(self, remote, 7), 7); });
  remote = nullptr;
  EXPECT_EQ(alive(), 0);
}

TEST_F(lifetime, it_ends_without_any_collective_call) {
  neighbour(holder, witness);
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (witness.use_count() > 1 && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(5ms);
  EXPECT_EQ(witness.use_count(), 1);
}

TEST_F(lifetime, a_handle_that_was_passed_on_keeps_it) {
  const caf::actor keeper = host.all_gather(unwitnessed())[next()];
  caf::anon_send(keeper, caf::put_atom_v, neighbour(holder, witness));
  EXPECT_EQ(alive(), 1);
  caf::anon_send(keeper, caf::put_atom_v, caf::actor{});
  EXPECT_EQ(alive(), 0);
}

TEST_F(lifetime, an_address_on_another_rank_stays_usable) {
  NEEDS_SEVERAL_RANKS();
  caf::actor_addr weak = neighbour(holder, witness).address();
  EXPECT_EQ(alive(), 1);
  host.run([&](caf::blocking_actor* self) {
    EXPECT_EQ(ask<int>(self, caf::actor_cast<caf::actor>(weak), 7), 7);
  });
  weak = nullptr;
  EXPECT_EQ(alive(), 0);
}

TEST_F(lifetime, a_monitor_keeps_nothing_alive_and_hears_of_the_end) {
  host.run([&](caf::blocking_actor* self) {
    self->monitor(neighbour(holder, witness));
    self->receive(
        [](const caf::down_msg& down) { EXPECT_EQ(down.reason, caf::exit_reason::unreachable); },
        caf::after(patience) >> [] { ADD_FAILURE() << "the actor did not end"; });
  });
  EXPECT_EQ(alive(), 0);
}

TEST_F(lifetime, a_monitor_that_comes_late_still_hears_the_reason) {
  const caf::actor remote = neighbour(holder, witness);
  caf::anon_send(remote, caf::close_atom_v);
  EXPECT_EQ(alive(), 0);
  host.run([&](caf::blocking_actor* self) {
    self->monitor(remote);
    self->receive(
        [](const caf::down_msg& down) { EXPECT_EQ(down.reason, caf::sec::end_of_stream); });
  });
}

TEST_F(lifetime, a_handle_in_a_message_for_a_dead_actor_keeps_nothing) {
  const caf::actor dead = unwitnessed();
  caf::anon_send(dead, caf::close_atom_v);
  host.quiesce();
  caf::anon_send(dead, caf::put_atom_v, host.system().spawn(holder, witness));
  EXPECT_EQ(alive(), 0);
}

TEST_F(lifetime, a_cycle_lives_until_one_of_its_actors_quits) {
  caf::actor_addr own;
  {
    const auto ring = host.all_gather(host.system().spawn(holder, witness));
    own = ring[host.rank()].address();
    caf::anon_send(ring[host.rank()], caf::put_atom_v, ring[next()]);
  }
  EXPECT_EQ(alive(), 1);
  if (host.rank() == 0)
    caf::anon_send(caf::actor_cast<caf::actor>(own), caf::close_atom_v);
  EXPECT_EQ(alive(), 0);
}

#ifndef __SANITIZE_ADDRESS__  // It has an allocator of its own.
TEST_F(lifetime, actors_that_each_sent_a_message_give_their_memory_back) {
  const auto in_use = [this] {
    host.quiesce();
#if __GLIBC_PREREQ(2, 33)
    return static_cast<double>(mallinfo2().uordblks);
#else
    return static_cast<double>(mallinfo().uordblks);
#endif
  };
  std::vector<caf::actor> senders;
  const auto collect = [&](caf::event_based_actor* self) -> caf::behavior {
    return {
        [&, self](int) { senders.push_back(caf::actor_cast<caf::actor>(self->current_sender())); },
        [&](caf::close_atom) { senders = std::vector<caf::actor>{}; }};
  };
  const caf::actor collector = neighbour(collect);
  const double before = in_use();
  for (int count = 0; count < 20'000; ++count) {
    host.system().spawn([&](caf::event_based_actor* self) -> caf::behavior {
      self->send(collector, 1);
      return {[](int) {}};
    });
  }
  const double taken = in_use() - before;
  EXPECT_GT(taken, 1e7);
  host.all_gather(0);
  caf::anon_send(collector, caf::close_atom_v);
  EXPECT_LT(in_use() - before, taken / 10);
}
#endif

/// Handles wander at random over links of unequal delay, so releases overtake the handles and
/// messages of other ranks. Every hop also writes to the wanderer's actor, which must still exist.
TEST(lifetime_in_process, no_actor_ends_early_or_stays_whatever_the_delays) {
  constexpr int ranks = 6;
  constexpr int wanderers = 10;
  constexpr int hops = 25;
  for (const std::uint64_t seed : {1, 2, 3}) {
    std::atomic<int> heard{0};
    const auto witness = std::make_shared<int>();
    const auto listen = [&](const std::shared_ptr<int>& held) -> caf::behavior {
      return {[&heard, held](int) { ++heard; }};
    };
    const auto pass_on = [](const std::vector<caf::actor>& all, std::mt19937 random) {
      return caf::behavior{[&all, random](const caf::actor& wanderer, int left) mutable {
        caf::anon_send(wanderer, left);
        if (left > 1)
          caf::anon_send(all[random() % all.size()], wanderer, left - 1);
      }};
    };
    cluster::run_in_process({ranks, 25ms, seed}, {.threads = 1}, [&](runtime& host) {
      std::vector<caf::actor> all;
      const std::mt19937 random(seed * ranks + host.rank());
      all = host.all_gather(host.system().spawn([&] { return pass_on(all, random); }));
      host.all_gather(0);
      for (int count = 0; count < wanderers; ++count)
        caf::anon_send(all[host.rank()], host.system().spawn([&] { return listen(witness); }),
                       hops);
      host.quiesce();
      EXPECT_EQ(heard, ranks * wanderers * hops) << "with seed " << seed;
      EXPECT_EQ(witness.use_count(), 1) << "with seed " << seed;
    });
  }
}

}  // namespace
}  // namespace troupe::test
