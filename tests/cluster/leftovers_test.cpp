// What a run leaves to the next, and what it cannot finish or deliver.

#include <caf/send.hpp>

#include <troupe/actors.hpp>
#include <troupe/group.hpp>

#include "tests/cluster/fixture.hpp"

namespace troupe::test {
namespace {

using testing::ElementsAre;

class leftovers : public cluster_test {
 protected:
  using cluster_test::cluster_test;

  [[nodiscard]] bool is_home_of(std::size_t index) const {
    return static_cast<int>(index) % host.size() == host.rank();
  }

  /// A member of the pair "g" that contributes one number, and ends.
  void contribute(std::size_t index, int number) {
    if (!is_home_of(index))
      return;
    host.system().spawn([this, index, number](caf::event_based_actor* self) {
      group_member{self, "g", index, 2}.all_reduce(number, std::plus{},
                                                   [this, index](int sum) { sums[index] = sum; });
    });
  }

  /// Members of that pair that contribute each number that they are sent.
  std::array<caf::actor, 2> lasting_pair() { return {lasting_member(0), lasting_member(1)}; }

  caf::actor lasting_member(std::size_t index) {
    caf::actor made;
    if (is_home_of(index)) {
      made = host.system().spawn([this, index](caf::event_based_actor* self) -> caf::behavior {
        return {[this, index, me = group_member{self, "g", index, 2}](int number) mutable {
                  me.all_reduce(number, std::plus{}, [this, index](int sum) { sums[index] = sum; });
                },
                [self](caf::close_atom) { self->quit(); }};
      });
    }
    return host.all_gather(made)[index % host.size()];
  }

  void tell(const caf::actor& member, auto message) {
    if (host.rank() == 0)
      caf::anon_send(member, message);
  }

  void fail_after(const std::function<void()>& work) {
    const auto body = [&](caf::blocking_actor*) {
      work();
      host.all_gather(0);
      if (host.rank() == 0)
        throw error{"boom"};
    };
    EXPECT_THAT([&] { host.run(body); }, ThrowsMessage<error>(HasSubstr("boom")));
  }

  /// The members' latest results, which it takes away.
  std::array<int, 2> results() {
    std::array<int, 2> all{};
    for (const auto& theirs : host.all_gather(std::exchange(sums, {})))
      all = {all[0] + theirs[0], all[1] + theirs[1]};
    return all;
  }

  void expect_a_new_pair_to_work() {
    host.run([&](caf::blocking_actor*) {
      contribute(0, 1);
      contribute(1, 1);
    });
    EXPECT_THAT(results(), ElementsAre(2, 2));
  }

  /// What rank 0 writes to standard error during `work`.
  std::string errors_during(const std::function<void()>& work) {
    testing::internal::CaptureStderr();
    host.all_gather(0);
    work();
    host.quiesce();
    return host.all_gather(testing::internal::GetCapturedStderr()).front();
  }

  std::array<int, 2> sums{};
};

TEST_F(leftovers, a_group_gets_nothing_from_one_of_its_name_in_a_failed_run) {
  for (const std::size_t early : {0U, 1U}) {
    fail_after([&] { contribute(early, 1000); });
    expect_a_new_pair_to_work();
  }
}

TEST_F(leftovers, a_group_that_was_idle_outlives_a_failed_run) {
  const auto pair = lasting_pair();
  for (const int number : {1, 5}) {
    tell(pair[0], number);
    tell(pair[1], number);
    host.quiesce();
    EXPECT_THAT(results(), ElementsAre(2 * number, 2 * number));
    fail_after([] {});
  }
}

TEST_F(leftovers, a_group_that_a_failure_cut_off_says_so) {
  const auto pair = lasting_pair();
  fail_after([&] { tell(pair[1], 1000); });
  EXPECT_THAT([&] { host.run([&](caf::blocking_actor*) { tell(pair[1], 1); }); },
              ThrowsMessage<error>(HasSubstr("group 'g' did not survive a failed run")));
}

TEST_F(leftovers, an_operation_without_one_member_fails_the_run) {
  for (const std::size_t present : {0U, 1U}) {
    EXPECT_THAT([&] { host.run([&](caf::blocking_actor*) { contribute(present, 1000); }); },
                ThrowsMessage<error>(testing::StrEq(
                    "in group 'g', an all-reduce among 2 can never finish, because member " +
                    std::to_string(1 - present) + " never joined")));
    expect_a_new_pair_to_work();
  }
}

TEST_F(leftovers, a_member_that_lives_may_take_part_later) {
  const auto pair = lasting_pair();
  EXPECT_THAT(errors_during([&] { host.run([&](caf::blocking_actor*) { tell(pair[1], 3); }); }),
              HasSubstr("has not finished, because member 0 did not start it"));
  tell(pair[0], 4);
  host.quiesce();
  EXPECT_THAT(results(), ElementsAre(7, 7));
}

TEST_F(leftovers, a_member_that_replaces_another_does_not_stall_the_rest) {
  const auto pair = lasting_pair();
  tell(pair[0], 1);
  tell(pair[1], 1);
  host.quiesce();
  const auto body = [&](caf::blocking_actor*) {
    tell(pair[1], caf::close_atom_v);
    tell(pair[0], 1);
    contribute(1, 1);
  };
  EXPECT_THAT([&] { host.run(body); }, ThrowsMessage<error>(HasSubstr("can never finish")));
  expect_a_new_pair_to_work();
}

TEST_F(leftovers, members_that_all_quit_in_mid_operation_can_be_replaced) {
  const auto pair = lasting_pair();
  tell(pair[1], 1000);
  host.quiesce();
  tell(pair[0], caf::close_atom_v);
  tell(pair[1], caf::close_atom_v);
  host.quiesce();
  expect_a_new_pair_to_work();
}

TEST_F(leftovers, one_name_serves_many_groups_in_a_run_even_if_members_quit_at_once) {
  constexpr int rounds = 20;
  std::vector<int> totals(rounds);
  host.run([&](caf::blocking_actor*) {
    host.system().spawn([&](caf::event_based_actor* self) {
      for (int round = 0; round < rounds; ++round) {
        // No member lives where its values are kept.
        group_member{self, "g", std::size_t(previous()), std::size_t(host.size())}.reduce(
            0, round, std::plus{},
            [&, round](std::optional<int> sum) { totals[round] = sum.value_or(0); });
      }
      if (previous() != 0)
        self->quit();
    });
  });
  for (int round = 0; round < rounds; ++round)
    EXPECT_EQ(totals[round], previous() == 0 ? round * host.size() : 0);
}

TEST_F(leftovers, a_failed_run_takes_back_its_names_and_its_lookups) {
  const std::string own = "name " + std::to_string(host.rank());
  const caf::actor lasting = host.system().spawn(mirror);
  std::atomic<bool> found{false};
  host.run([&](caf::blocking_actor*) { publish(host, own + " before", lasting); });
  fail_after([&] {
    publish(host, own, lasting);
    host.system().spawn([&](caf::event_based_actor* self) {
      lookup(self, own + " later", [&](const caf::actor&) { found = true; });
    });
  });
  host.run([&](caf::blocking_actor*) {
    const caf::actor other = host.system().spawn(mirror);
    publish(host, own, other);
    publish(host, own + " later", other);
    EXPECT_EQ(lookup(host, own), other);
    EXPECT_EQ(lookup(host, own + " before"), lasting);
  });
  EXPECT_FALSE(found);
}

TEST_F(leftovers, a_lookup_that_timed_out_is_forgotten) {
  const auto token = std::make_shared<int>();
  const auto body = [&](caf::blocking_actor* self) {
    if (host.rank() == 0) {
      self->wait_for(host.system().spawn([token](caf::event_based_actor* seeker) {
        seeker->set_exception_handler([](std::exception_ptr&) { return caf::sec::runtime_error; });
        seeker->set_down_handler([token](const caf::down_msg&) {});
        lookup(seeker, "nobody", [](const caf::actor&) {}, 5ms);
      }));
    }
  };
  host.run(body);
  EXPECT_EQ(token.use_count(), 1) << "the service still holds the actor";
}

class deaf final : public caf::event_based_actor {
 public:
  using event_based_actor::event_based_actor;
  const char* name() const override { return "deaf"; }
  caf::behavior make_behavior() override {
    return {[this](const caf::actor& echo) { request(echo, patience, 1.5).then([](int) {}); }};
  }
};

TEST_F(leftovers, a_message_without_a_handler_is_reported_once) {
  const int last = host.size() - 1;
  const caf::actor target = host.all_gather(host.system().spawn<deaf>())[last];
  const std::string line =
      "troupe: warning: rank " + std::to_string(last) +
      ", actor 'deaf' has no handler for the message ('get', int, std::string)";
  const std::string said = errors_during([&] {
    for (int times = 0; times < 3; ++times)
      caf::anon_send(target, caf::get_atom_v, 1, std::string{"x"});
  });
  EXPECT_THAT(said, testing::StartsWith(line));
  EXPECT_EQ(std::ranges::count(said, '\n'), 1);
}

class strict : public leftovers {
 protected:
  strict() : leftovers{{.fail_on_unhandled = true}} {}
};

TEST_F(strict, messages_answers_and_what_a_body_leaves_fail_the_run) {
  const caf::actor echo = neighbour(mirror);
  const auto fails_with = [&](const char* text,
                              const std::function<void(caf::blocking_actor*)>& body) {
    EXPECT_THAT([&] { host.run(body); }, ThrowsMessage<error>(HasSubstr(text)));
  };
  fails_with("'deaf' has no handler for the message (float)",
             [&](auto*) { caf::anon_send(host.system().spawn<deaf>(), 1.0F); });
  fails_with("'deaf' has no handler for the answer (double)",
             [&](auto*) { caf::anon_send(host.system().spawn<deaf>(), echo); });
  fails_with("'main' ended without receiving the message (int)", [&](caf::blocking_actor* self) {
    self->send(self, 1);
    self->send(self, 2.0);
    self->receive([](double) {});
  });
}

}  // namespace
}  // namespace troupe::test
