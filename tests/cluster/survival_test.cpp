// What the living ranks see when another dies.

#include <atomic>
#include <random>

#include <caf/send.hpp>

#include <troupe/actors.hpp>
#include <troupe/group.hpp>
#include <troupe/shared_bound.hpp>

#include "cluster/protocol/local_rank.hpp"
#include "tests/mortal_ranks.hpp"

namespace troupe::test {
namespace {

/// Answers `get` with its rank, and never answers `put`.
caf::behavior witness(caf::event_based_actor* self) {
  const auto kept = std::make_shared<std::vector<caf::response_promise>>();
  self->attach_functor([kept] { kept->clear(); });
  return {[self](caf::get_atom) { return runtime::of(self->system()).rank(); },
          [self, kept](caf::put_atom) {
            kept->push_back(self->make_response_promise());
            return caf::delegated<void>{};
          },
          [self](caf::forward_atom, const caf::actor& other) {
            return self->delegate(other, caf::put_atom_v);
          }};
}

const bool has_witness = (register_actor("witness", witness), true);

void await_loss(const runtime& host, std::size_t count) {
  while (host.lost_ranks().size() < count)
    std::this_thread::sleep_for(1ms);
}

TEST(survival_in_process, collectives_count_each_living_rank_once_whenever_ranks_die) {
  constexpr int size = 20;  // Ranks 1 and 2 have children.
  for (unsigned seed = 0; seed < 12; ++seed) {
    std::mt19937 random{seed};
    const std::map<int, unsigned> last_round{{1, random() % 12}, {2 + random() % 8, random() % 12}};
    const std::chrono::microseconds delay{random() % 1500};
    mortal_ranks ranks{size, 2, seed};
    std::vector<std::vector<std::vector<int>>> seen(size);
    const auto errors = ranks.run([&](runtime& host) {
      std::jthread killer;
      for (unsigned round = 0; round < 12; ++round) {
        if (last_round.contains(host.rank()) && last_round.at(host.rank()) == round) {
          killer = std::jthread{[&] {
            std::this_thread::sleep_for(delay);
            ranks.kill(host.rank());
          }};
        }
        std::vector<int> own(size);
        own[host.rank()] = 1;
        seen[host.rank()].push_back(
            cluster::local_rank::of(host).all_reduce(own, [](auto& into, auto& other) {
              std::ranges::transform(into, other, into.begin(), std::plus{});
            }));
        if (round % 4 == 3)
          host.quiesce();
      }
    });
    ASSERT_THAT(errors, all_succeed()) << "seed " << seed;
    for (int rank = 0; rank < size; ++rank) {
      if (!last_round.contains(rank)) {
        EXPECT_EQ(seen[rank], seen[0]) << "seed " << seed;
      }
      for (const std::vector<int>& sums : seen[0])
        EXPECT_THAT(sums[rank], testing::AnyOf(1, last_round.contains(rank) ? 0 : 1));
    }
  }
}

TEST(survival_in_process, a_gather_keeps_the_places_of_the_dead) {
  mortal_ranks ranks{4, 1};
  const auto errors = ranks.run([&](runtime& host) {
    ranks.kill(2);
    await_loss(host, 1);
    const std::vector<int> all = host.all_gather(10 + host.rank());
    if (host.rank() != 2) {
      EXPECT_THAT(all, testing::ElementsAre(10, 11, 0, 13));
      EXPECT_THAT(host.lost_ranks(), testing::ElementsAre(2));
    }
  });
  EXPECT_THAT(errors, all_succeed());
}

TEST(survival_in_process, monitors_and_links_fire_and_requests_fail) {
  mortal_ranks ranks{3, 1};
  const auto errors = ranks.run([&](runtime& host) {
    const auto all = host.all_gather(host.system().spawn(witness));
    host.run([&](caf::blocking_actor* self) {
      if (host.rank() != 0)
        return;
      self->monitor(all[2]);
      self->link_to(all[2]);
      auto direct = self->request(all[2], patience, caf::put_atom_v);
      auto delegated = self->request(all[1], patience, caf::forward_atom_v, all[2]);
      EXPECT_EQ(ask<int>(self, all[1], caf::get_atom_v), 1);
      EXPECT_EQ(ask<int>(self, all[2], caf::get_atom_v), 2);
      ranks.kill(2);
      for (auto* open : {&direct, &delegated}) {
        open->receive([] { ADD_FAILURE(); },
                      [](const caf::error& problem) {
                        EXPECT_THAT(describe(problem), HasSubstr("rank 2 has died"));
                      });
      }
      self->receive([](const caf::down_msg& down) {
        EXPECT_EQ(down.reason, caf::exit_reason::remote_link_unreachable);
      });
      self->receive([&](const caf::exit_msg& exit) { EXPECT_EQ(exit.source, all[2].address()); });
      EXPECT_EQ(error_of(self, all[2], caf::put_atom_v), caf::sec::request_receiver_down);
      EXPECT_EQ(ask<int>(self, all[1], caf::get_atom_v), 1);
    });
  });
  EXPECT_THAT(errors, all_succeed());
}

TEST(survival_in_process, a_sender_that_waits_for_a_dead_rank_goes_on) {
  mortal_ranks ranks{2, 1};
  ranks.options.mailbox_limit = 4096;
  std::atomic<int> sent = 0;
  const auto errors = ranks.run([&](runtime& host) {
    const auto all =
        host.all_gather(host.system().spawn([&](caf::event_based_actor*) -> caf::behavior {
          return {[&](const std::string&) {
            if (ranks.is_dead(1))
              return;
            std::this_thread::sleep_for(50ms);
            EXPECT_LT(sent, 10);
            ranks.kill(1);
          }};
        }));
    host.run([&](caf::blocking_actor* self) {
      for (; host.rank() == 0 && sent < 100; ++sent)
        self->send(all[1], std::string(2000, 'x'));
    });
  });
  EXPECT_THAT(errors, all_succeed());
  EXPECT_EQ(sent, 100);
}

TEST(survival_in_process, a_supervised_actor_comes_back_under_its_handle_and_name) {
  mortal_ranks ranks{4, 2};
  const auto errors = ranks.run([&](runtime& host) {
    host.run([&](caf::blocking_actor*) {
      if (host.rank() == 2)
        publish(host, "kept",
                spawn(host, {.rank = 2, .kind = "witness", .supervise = restart_limit{}}));
    });
    host.run([&](caf::blocking_actor* self) {
      if (host.rank() != 1)
        return;
      const caf::actor kept = lookup(host, "kept");
      for (const int expected : {2, 3, 0}) {
        int where = -1;
        // A request that is under way at the death fails.
        for (int tries = 0; where < 0 && tries < 100; ++tries)
          self->request(kept, patience, caf::get_atom_v)
              .receive([&](int rank) { where = rank; }, [](const caf::error&) {});
        EXPECT_EQ(where, expected);
        if (expected != 0)
          ranks.kill(expected);
      }
      EXPECT_EQ(ask<int>(self, lookup(host, "kept"), caf::get_atom_v), 0);
      self->monitor(kept);
      self->send_exit(kept, caf::exit_reason::user_shutdown);
      self->receive([](const caf::down_msg& down) {
        EXPECT_EQ(down.reason, caf::exit_reason::user_shutdown);
      });
    });
  });
  EXPECT_THAT(errors, all_succeed());
}

TEST(survival_in_process, a_bound_and_a_failure_reach_the_children_of_a_dead_rank) {
  mortal_ranks ranks{12, 1};
  const auto errors = ranks.run([&](runtime& host) {
    shared_min<int> least{host, "least", 100};
    host.quiesce();
    if (host.rank() == 0) {
      ranks.kill(1);
      least.improve(7);
    }
    host.quiesce();
    if (!ranks.is_dead(host.rank())) {
      EXPECT_EQ(least.get(), 7);
    }
    host.run([&](caf::blocking_actor* self) {
      if (host.rank() == 11)
        throw error{"boom"};
      self->receive([](int) {});
    });
  });
  EXPECT_THAT(errors, all_fail_with("rank 11: boom"));
}

std::set<std::string> errors_while_waiting(mortal_ranks& ranks, const std::vector<int>& victims) {
  return ranks.run([&](runtime& host) {
    host.run([&](caf::blocking_actor* self) {
      for (const int each : host.rank() == 3 ? victims : std::vector<int>{})
        ranks.kill(each);
      self->receive([](int) {});
    });
  });
}

TEST(survival_in_process, one_death_too_many_fails_the_run) {
  mortal_ranks ranks{4, 1};
  EXPECT_THAT(errors_while_waiting(ranks, {1, 2}),
              all_fail_with("has died, and 'survive' allows for only 1"));
}

TEST(survival_in_process, the_death_of_rank_0_fails_the_run) {
  mortal_ranks ranks{4, 2};
  EXPECT_THAT(errors_while_waiting(ranks, {0}), all_fail_with("rank 0 on .* has died"));
}

TEST(survival_in_process, a_group_fails_the_run_instead_of_waiting) {
  mortal_ranks ranks{3, 1};
  const auto errors = ranks.run([&](runtime& host) {
    const caf::actor member =
        host.system().spawn([&](caf::event_based_actor* self) -> caf::behavior {
          return {[own = std::make_shared<group_member>(self, "g", host.rank(), 3)](int) {}};
        });
    host.quiesce();
    host.run([&](caf::blocking_actor* self) {
      ranks.kill(2);
      self->receive([](int) {});
    });
  });
  EXPECT_THAT(errors, all_fail_with("rank 2 on .* has died, which group 'g' cannot survive"));
}

}  // namespace
}  // namespace troupe::test
