#include <filesystem>
#include <latch>
#include <set>

#include <caf/send.hpp>

#include <troupe/outlet.hpp>

#include "cluster/runtime/simulation.hpp"
#include "tests/cluster/fixture.hpp"

namespace troupe::test {
namespace {

constexpr std::size_t limit = 256 << 10;

/// Counts the bytes of the messages that have arrived on this rank and still exist.
struct ballast {
  static constexpr std::size_t size = 8 << 10;
  static inline std::atomic<std::size_t> alive{0};
  static inline std::atomic<std::size_t> peak{0};

  template <class Archive>
  void save(Archive& archive) const {
    archive(std::string(size, 'x'));
  }

  template <class Archive>
  void load(Archive& archive) {
    std::string bytes;
    archive(bytes);
    peak = std::max<std::size_t>(peak, alive += size);
    token = {nullptr, [](void*) { alive -= size; }};
  }

  std::shared_ptr<void> token;
};

}  // namespace
}  // namespace troupe::test

TROUPE_MESSAGE(troupe::test::ballast);

namespace troupe::test {
namespace {

class pressure : public cluster_test {
 protected:
  pressure() : cluster_test{{.threads = 1, .mailbox_limit = limit, .slow_handler = 100ms}} {
    ballast::peak = 0;
  }

  static void flood(caf::event_based_actor* self, const caf::actor& to, int count) {
    for (int i = 0; i < count; ++i)
      self->send(to, ballast{});
  }

  std::atomic<int> received{0};
};

TEST_F(pressure, a_slow_receiver_stays_within_the_limit_even_behind_a_relay) {
  NEEDS_SEVERAL_RANKS();
  const auto slow = [&]() -> caf::behavior {
    return {[&](const ballast&) {
      if (++received % 8 == 0)
        std::this_thread::sleep_for(1ms);
    }};
  };
  const auto relay = [](caf::event_based_actor* self, const caf::actor& to) -> caf::behavior {
    return {[self, to](const ballast&) { self->send(to, ballast{}); }};
  };
  host.system().spawn(flood, neighbour(relay, neighbour(slow)), 2000);
  host.quiesce();
  EXPECT_EQ(received, 2000);
  // Two actors on this rank receive, and each may be one message over.
  EXPECT_LE(ballast::peak, 2 * (limit + ballast::size));
}

TEST_F(pressure, actors_that_flood_each_other_from_one_handler_do_not_deadlock) {
  const auto both = [&](caf::event_based_actor* self) -> caf::behavior {
    return {[self](const caf::actor& to) { flood(self, to, 1000); },
            [&](const ballast&) { ++received; }};
  };
  const auto all = host.all_gather(host.system().spawn(both));
  caf::anon_send(all[host.rank()], all[next()]);
  host.quiesce();
  EXPECT_EQ(received, 1000);
}

TEST_F(pressure, a_receiver_that_waits_for_its_sender_to_finish_does_not_deadlock) {
  host.run([&](caf::blocking_actor* self) {
    const auto all = host.all_gather(caf::actor_cast<caf::actor>(self));
    const int last = host.size() - 1;
    for (int i = 0; host.rank() == 0 && i < 200; ++i)
      self->send(all[last], ballast{});
    host.all_gather(true);
    for (int i = 0; host.rank() == last && i < 200; ++i)
      self->receive([&](const ballast&) { ++received; });
    EXPECT_EQ(received, host.rank() == last ? 200 : 0);
  });
}

TEST_F(pressure, the_exit_of_a_receiver_releases_its_senders) {
  const auto quitter = [&](caf::event_based_actor* self) -> caf::behavior {
    return {[&, self](const ballast&) {
      ++received;
      std::this_thread::sleep_for(20ms);
      self->quit();
    }};
  };
  host.system().spawn(flood, neighbour(quitter), 1000);
  host.quiesce();
  EXPECT_EQ(received, 1);
}

long thread_count() {
  return std::distance(std::filesystem::directory_iterator{"/proc/self/task"}, {});
}

/// The consumer takes nothing until every producer has run, so a push that blocked would hang.
TEST_F(pressure, two_thousand_producers_neither_block_nor_start_threads) {
  NEEDS_SEVERAL_RANKS();
  constexpr int producers = 2000;
  constexpr int batches = 3;
  std::latch all_have_run{1};
  const auto slow = [&]() -> caf::behavior {
    return {[&](const ballast&) {
      all_have_run.wait();
      ++received;
    }};
  };
  const caf::actor consumer = host.all_gather(host.system().spawn(slow)).back();
  std::latch first_turns{host.rank() == 0 ? producers : 0};
  std::atomic<int> pushed{0};
  const auto produce = [&](caf::event_based_actor* self) {
    const auto out = std::make_shared<outlet>(self, consumer);
    const auto pump = [&, out, left = std::make_shared<int>(batches)] {
      for (; *left > 0 && out->has_room(); --*left, ++pushed)
        out->push(ballast{});
    };
    // The outlet must let go of the handler that holds it.
    self->attach_functor([out] { out->on_credit({}); });
    out->on_credit(pump);
    pump();
    first_turns.count_down();
  };
  const long threads_before = thread_count();
  for (int count = 0; host.rank() == 0 && count < producers; ++count)
    host.system().spawn(produce);
  first_turns.wait();
  EXPECT_LE(thread_count(), threads_before + 8);
  EXPECT_LE(pushed, producers + limit / ballast::size) << "has_room must count bytes";
  host.all_gather(0);
  all_have_run.count_down();
  host.quiesce();
  EXPECT_EQ(received, host.rank() == host.size() - 1 ? producers * batches : 0);
  EXPECT_LE(ballast::peak, limit + ballast::size);
}

TEST_F(pressure, a_nonblocking_send_reports_no_room_calls_back_and_keeps_the_order) {
  constexpr int total = 500;
  std::atomic<int> refusals{0};
  const auto in_order = [&]() -> caf::behavior {
    return {[&](int number, const ballast&) { EXPECT_EQ(number, received++); }};
  };
  const caf::actor consumer = neighbour(in_order);
  int sent = 0;
  std::function<void(caf::event_based_actor*)> pump = [&](caf::event_based_actor* self) {
    while (sent < total) {
      if (!send_nonblocking(self, consumer, [&, self] { pump(self); }, sent++, ballast{})) {
        ++refusals;
        return;
      }
    }
  };
  host.system().spawn([&](caf::event_based_actor* self) { pump(self); });
  host.quiesce();
  EXPECT_EQ(received, total);
  EXPECT_EQ(refusals > 0, host.size() > 1);
  EXPECT_LE(ballast::peak, limit + ballast::size);
}

TEST_F(pressure, the_news_of_an_exit_comes_after_the_messages_that_were_held) {
  constexpr int total = 200;
  std::atomic<int> received_at_exit{-1};
  const auto consume = [&](caf::event_based_actor* self) -> caf::behavior {
    self->set_down_handler([&](const caf::down_msg&) { received_at_exit = received.load(); });
    return {[self](const caf::actor& producer) {
              self->monitor(producer);
              self->send(producer, caf::actor{self});
            },
            [&](const ballast&) { ++received; }};
  };
  const auto produce = [](caf::event_based_actor* self) -> caf::behavior {
    return {[self](const caf::actor& to) {
      for (int count = 0; count < total; ++count)
        std::ignore = send_nonblocking(self, to, [] {}, ballast{});
      self->quit();
    }};
  };
  const caf::actor consumer = neighbour(consume);
  caf::anon_send(consumer, host.system().spawn(produce));
  host.quiesce();
  EXPECT_EQ(received_at_exit, total);
}

/// The bytes that each set of ranks in turn gets into the mailbox of a waiting actor on rank 0.
std::vector<std::size_t> bytes_let_in(const std::vector<std::set<int>>& turns) {
  std::vector<std::size_t> peaks;
  cluster::run_in_process(
      {.ranks = 32}, {.threads = 1, .mailbox_limit = 4 << 20}, [&](runtime& host) {
        std::mutex waiting;
        const auto wait = [&]() -> caf::behavior {
          return {[&](const ballast&) { const std::lock_guard lock{waiting}; }};
        };
        const caf::actor consumer = host.all_gather(host.system().spawn(wait)).front();
        for (const std::set<int>& senders : turns) {
          std::unique_lock lock{waiting};
          host.agree([] { ballast::peak = 0; });
          if (senders.contains(host.rank())) {
            host.system().spawn([&](caf::event_based_actor* self) {
              for (int count = 0; count < 600; ++count)
                std::ignore = send_nonblocking(self, consumer, [] {}, ballast{});
            });
          }
          // On a loaded machine, the flow can stand still for a moment before it has got far.
          for (int polls = 0; host.rank() == 0 && ballast::peak <= 2'000'000 && polls < 300;
               ++polls)
            std::this_thread::sleep_for(100ms);
          for (std::size_t seen = 0; host.rank() == 0 && (seen == 0 || seen != ballast::peak);) {
            seen = ballast::peak;
            std::this_thread::sleep_for(300ms);
          }
          if (host.rank() == 0)
            peaks.push_back(ballast::peak);
          lock.unlock();
          // An idle rank returns its loan within a few sweeps.
          for (int sweep = 0; sweep < 3; ++sweep)
            host.quiesce();
        }
      });
  return peaks;
}

TEST(credit_in_process, goes_to_the_ranks_that_send_and_stays_within_the_limit) {
  std::set<int> all;
  for (int rank = 1; rank < 32; ++rank)
    all.insert(rank);
  // An equal share would be 132 KiB. A lone sender gets half the limit.
  const auto half = testing::Gt(2'000'000);
  const auto within = testing::Le((4 << 20) + 31 * ballast::size);
  EXPECT_THAT(bytes_let_in({{5}, {9}, all}), testing::ElementsAre(half, half, AllOf(half, within)));
}

TEST_F(pressure, a_slow_handler_stalls_nobody_else_and_is_reported) {
  std::latch released{1};
  std::atomic<bool> entered{false};
  const auto stuck = [&]() -> caf::behavior {
    return {[&](int) {
      entered = true;
      released.wait();
    }};
  };
  const caf::actor sleeper = neighbour(stuck);
  const caf::actor echo = neighbour(mirror);
  testing::internal::CaptureStderr();
  host.run([&](caf::blocking_actor* self) {
    host.all_gather(true);
    self->send(sleeper, 1);
    while (!entered)
      std::this_thread::sleep_for(1ms);
    // The only scheduler thread of every rank is now stuck.
    for (int i = 0; i < 100; ++i)
      EXPECT_EQ(ask<int>(self, echo, i), i);
    std::this_thread::sleep_for(500ms);
    host.all_gather(true);
    released.count_down();
  });
  const std::string log = testing::internal::GetCapturedStderr();
  for (int rank = 0; host.rank() == 0 && rank < host.size(); ++rank)
    EXPECT_THAT(log, testing::ContainsRegex("rank " + std::to_string(rank) +
                                            ", actor [0-9]+ has kept its thread"));
}

}  // namespace
}  // namespace troupe::test
