#include <caf/typed_event_based_actor.hpp>

#include <troupe/actors.hpp>

#include "tests/cluster/fixture.hpp"

namespace troupe::test {
namespace {

using services = cluster_test;
using scaler = caf::typed_actor<caf::replies_to<double>::with<double>>;

scaler::behavior_type scale(double factor) {
  return {[factor](double x) { return factor * x; }};
}

/// Counts its messages from `start`. A negative number makes it throw, and 0 makes it quit.
caf::behavior fragile(caf::event_based_actor* self, int start) {
  return {[self, count = std::make_shared<int>(start)](int number) {
            if (number < 0)
              throw std::runtime_error{"negative"};
            if (number == 0)
              self->quit(caf::sec::end_of_stream);
            return ++*count;
          },
          [self](caf::get_atom) { return runtime::of(self->system()).rank(); }};
}

const bool registered = [] {
  register_actor("scaler", scale);
  register_actor("fragile", fragile);
  return true;
}();

std::string name_of(int rank) {
  return "scaler " + std::to_string(rank);
}

TEST_F(services, many_open_spawns_each_get_their_own_actor) {
  constexpr int count = 3000;
  std::vector<scaler> made(count);
  host.system().spawn([&](caf::event_based_actor* self) {
    for (int at = 0; at < count; ++at) {
      spawn<scaler>(self, {at % host.size(), "scaler", caf::make_message(1.0 * at)},
                    [&, at](const scaler& handle) { made[at] = handle; });
    }
  });
  host.quiesce();
  host.run([&](caf::blocking_actor* self) {
    for (int at = 0; at < count; at += 97)
      EXPECT_EQ(ask<double>(self, made[at], 1.0), at);
  });
}

TEST_F(services, a_lookup_waits_until_the_name_is_published) {
  host.run([&](caf::blocking_actor* self) {
    if (host.rank() == 0)
      std::this_thread::sleep_for(30ms);
    publish(host, name_of(host.rank()), host.system().spawn(scale, host.rank() + 1.0));
    EXPECT_EQ(ask<double>(self, lookup<scaler>(host, name_of(next())), 10.0), 10 * (next() + 1));
    EXPECT_THAT([&] { lookup(host, name_of(next())); },
                ThrowsMessage<error>(HasSubstr("another handle type")));
    EXPECT_THAT([&] { lookup(host, "nobody", 20ms); },
                ThrowsMessage<error>(HasSubstr("look up 'nobody': nobody published it within")));
  });
}

TEST_F(services, a_name_is_taken_until_its_actor_exits) {
  const std::string name = name_of(host.rank());
  const caf::actor first = host.system().spawn(mirror);
  const caf::actor second = host.system().spawn(mirror);
  host.run([&](caf::blocking_actor* self) {
    publish(host, name, first);
    EXPECT_THAT([&] { publish(host, name, second); }, ThrowsMessage<error>(HasSubstr("that name")));
    self->send(first, caf::close_atom_v);
  });
  host.run([&](caf::blocking_actor*) {
    publish(host, name, second);
    EXPECT_EQ(lookup(host, name), second);
  });
}

TEST_F(services, actors_spawn_publish_and_look_up_without_blocking) {
  double answer = 0;
  host.system().spawn([&](caf::event_based_actor* self) {
    spawn<scaler>(self, {next(), "scaler", caf::make_message(3.0)},
                  [&, self](const scaler& made) { publish(self, name_of(host.rank()), made); });
    lookup<scaler>(self, name_of(previous()), [&, self](const scaler& found) {
      self->request(found, patience, 2.0).then([&](double scaled) { answer = scaled; });
    });
  });
  host.quiesce();
  EXPECT_EQ(answer, 6);
}

TEST_F(services, spawn_runs_on_the_named_rank_and_names_each_mistake) {
  host.run([&](caf::blocking_actor* self) {
    const caf::message one = caf::make_message(1);
    EXPECT_EQ(ask<int>(self, spawn(host, {next(), "fragile", one}), caf::get_atom_v), next());
    const auto refused = [&](const spawn_order& order, const char* cause) {
      EXPECT_THAT([&] { spawn(host, order); }, ThrowsMessage<error>(HasSubstr(cause)));
    };
    refused({next(), "fragil", one}, "did you mean 'fragile'?");
    refused({next(), "fragile", caf::make_message("1")}, "does not take the arguments");
    refused({next(), "fragile", {}, restart_limit{}}, "does not take the arguments");
    refused({next(), "scaler", caf::make_message(1.0)}, "another type");
    refused({host.size(), "fragile", one}, "there is no rank");
  });
}

TEST_F(services, a_supervisor_restarts_its_actor_and_keeps_the_mailbox) {
  host.run([&](caf::blocking_actor* self) {
    const caf::actor worker = spawn(host, {next(), "fragile", caf::make_message(100), {{2}}});
    EXPECT_EQ(ask<int>(self, worker, 1), 101);
    self->send(worker, -1);
    for (int i = 0; i < 500; ++i)
      caf::anon_send(worker, 1);
    EXPECT_EQ(ask<int>(self, worker, 1), 601);
    EXPECT_THAT(describe(error_of(self, worker, -1)), HasSubstr("negative"));
    EXPECT_EQ(ask<int>(self, worker, 1), 101);
  });
}

TEST_F(services, one_failure_beyond_the_limit_fails_the_run) {
  caf::actor worker;
  host.run([&](caf::blocking_actor* self) {
    if (host.rank() == 0) {
      worker = spawn(host, {next(), "fragile", caf::make_message(0), {{1}}});
      ask<int>(self, worker, 0);
    }
  });
  const auto body = [&](caf::blocking_actor* self) { self->send(worker, -1); };
  EXPECT_THAT([&] { host.run(body); },
              ThrowsMessage<error>(AllOf(HasSubstr("'fragile' on rank"),
                                         HasSubstr("after 1 restarts"), HasSubstr("negative"))));
}

TEST_F(services, an_exit_message_ends_a_supervised_actor_for_good) {
  host.run([&](caf::blocking_actor* self) {
    const caf::actor worker = spawn(host, {next(), "fragile", caf::make_message(0), {{5}}});
    self->send_exit(worker, caf::exit_reason::user_shutdown);
    self->wait_for(worker);
    EXPECT_EQ(error_of(self, worker, 1), caf::sec::request_receiver_down);
  });
}

}  // namespace
}  // namespace troupe::test
