#include <bit>
#include <limits>
#include <numeric>
#include <random>

#include <caf/typed_event_based_actor.hpp>

#include <troupe/outlet.hpp>

#include "tests/cluster/fixture.hpp"

namespace troupe::test {

using adder = caf::typed_actor<caf::replies_to<int, int>::with<int>>;

struct parcel {
  std::string label;
  double weight = 0;
  shared_array<float> samples;
  adder helper;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(label, weight, samples, helper);
  }
};

}  // namespace troupe::test

TROUPE_MESSAGE(troupe::test::parcel);
TROUPE_MESSAGE(troupe::test::adder);

namespace troupe::test {
namespace {

using messaging = cluster_test;

adder::behavior_type add() {
  return {[](int a, int b) { return a + b; }};
}

TEST_F(messaging, typed_handles_work_on_the_rank_they_were_sent_to) {
  const adder remote = neighbour(add);
  const caf::actor echo = neighbour(mirror);
  host.run([&](caf::blocking_actor* self) {
    EXPECT_EQ(ask<int>(self, remote, 2, 3), 5);
    const auto back = ask<parcel>(self, echo, parcel{"a", 1.5, {}, remote});
    EXPECT_EQ(back.label, "a");
    EXPECT_EQ(back.helper, remote);
    EXPECT_EQ(ask<int>(self, ask<adder>(self, echo, remote), 4, 4), 8);
  });
}

TEST_F(messaging, every_rank_has_its_own_valid_node_id) {
  const caf::actor echo = neighbour(mirror);
  EXPECT_TRUE(host.system().node());
  EXPECT_EQ(echo.node() == host.system().node(), host.size() == 1);
}

TEST_F(messaging, floating_point_values_cross_bit_for_bit) {
  const caf::actor echo = neighbour(mirror);
  using limits = std::numeric_limits<double>;
  host.run([&](caf::blocking_actor* self) {
    for (const double odd : {limits::infinity(), -limits::infinity(), -0.0, limits::denorm_min(),
                             limits::max(), std::bit_cast<double>(0xfff8'0000'1234'5678)}) {
      const auto bits = [](double x) { return std::bit_cast<std::uint64_t>(x); };
      EXPECT_EQ(bits(ask<double>(self, echo, odd)), bits(odd));
      EXPECT_EQ(bits(ask<float>(self, echo, static_cast<float>(odd))),
                bits(static_cast<float>(odd)));
      EXPECT_EQ(bits(ask<std::vector<double>>(self, echo, std::vector{odd}).at(0)), bits(odd));
      EXPECT_EQ(bits(ask<parcel>(self, echo, parcel{"", odd}).weight), bits(odd));
    }
  });
}

TEST_F(messaging, a_request_is_delegated_round_the_ring_and_answered_by_the_last) {
  const auto relay = [](caf::event_based_actor* self) -> caf::behavior {
    return {[self](const std::vector<caf::actor>& ring, int hops) -> caf::result<int> {
      const runtime& here = runtime::of(self->system());
      if (hops == 0)
        return here.rank();
      self->delegate(ring[(here.rank() + 1) % here.size()], ring, hops - 1);
      return caf::delegated<int>{};
    }};
  };
  const auto ring = host.all_gather(host.system().spawn(relay));
  host.run([&](caf::blocking_actor* self) {
    for (int hops = 0; hops < 8; ++hops)
      EXPECT_EQ(ask<int>(self, ring[next()], ring, hops), (next() + hops) % host.size());
  });
}

TEST_F(messaging, all_to_all_delivers_everything_once_and_in_order) {
  constexpr int count = 2000;
  std::vector<int> seen(host.size());
  const auto check = [&]() -> caf::behavior {
    return {[&](int from, int number, const std::string& text, const shared_array<float>& samples) {
      EXPECT_EQ(number, seen[from]++);
      EXPECT_EQ(text, std::string(text.size(), static_cast<char>(number)));
      EXPECT_EQ(std::ranges::count(samples, static_cast<float>(number)), samples.size());
    }};
  };
  const auto receivers = host.all_gather(host.system().spawn(check));
  host.run([&](caf::blocking_actor* self) {
    // Sizes on both sides of every threshold, so that all paths through the transport interleave.
    std::mt19937 random(host.rank());
    const auto size = [&] { return random() % 100 == 0 ? random() % 100'000 : random() % 20; };
    for (int number = 0; number < count; ++number) {
      shared_array<float> samples{size()};
      std::ranges::fill(samples, static_cast<float>(number));
      for (const caf::actor& to : receivers)
        self->send(to, host.rank(), number, std::string(size(), static_cast<char>(number)),
                   samples);
    }
  });
  EXPECT_THAT(seen, testing::Each(count));
}

TEST_F(messaging, a_vector_may_be_changed_as_soon_as_it_has_been_sent) {
  const caf::actor echo = neighbour(mirror);
  host.run([&](caf::blocking_actor* self) {
    for (const std::size_t size : {0, 3, 8191, 8192, 1'000'000}) {
      std::vector<double> numbers(size);
      std::iota(numbers.begin(), numbers.end(), 0.5);
      caf::message shared = caf::make_message(numbers);
      self->send(echo, shared);
      std::ranges::fill(shared.get_mutable_as<std::vector<double>>(0), 0);
      self->send(echo, numbers, self->address());
      self->receive([&](const std::vector<double>& back) { EXPECT_TRUE(back == numbers); });
      self->receive([&](const std::vector<double>& back, const caf::actor_addr&) {
        EXPECT_TRUE(back == numbers);
      });
    }
  });
}

TEST_F(messaging, requests_time_out) {
  const auto never = [](caf::event_based_actor* self) -> caf::behavior {
    return {[self, kept = std::make_shared<caf::response_promise>()](int) {
      return *kept = self->make_response_promise();
    }};
  };
  const caf::actor silent = neighbour(never);
  host.run([&](caf::blocking_actor* self) {
    self->request(silent, 20ms, 1)
        .receive([] { FAIL(); },
                 [](const caf::error& problem) { EXPECT_EQ(problem, caf::sec::request_timeout); });
    // Its promise holds a handle to it, so it would never end by itself.
    self->send_exit(silent, caf::exit_reason::user_shutdown);
  });
}

TEST_F(messaging, a_stream_never_has_more_batches_out_than_its_credit) {
  constexpr int credit = 3;
  constexpr int total = 300;
  std::vector<int> received;
  // Answers only when the credit is used up, so a fourth batch would show.
  const auto consumer = [&](caf::event_based_actor* self) -> caf::behavior {
    const auto held = std::make_shared<std::vector<caf::response_promise>>();
    return {[&, self, held](int batch) {
              received.push_back(batch);
              held->push_back(self->make_response_promise());
              if (held->size() == credit)
                self->send(self, caf::flush_atom_v);
              return held->back();
            },
            [&, held](caf::flush_atom) {
              EXPECT_EQ(held->size(), credit);
              for (caf::response_promise& each : std::exchange(*held, {}))
                each.deliver(caf::unit);
            }};
  };
  const caf::actor sink = neighbour(consumer);
  host.system().spawn([&](caf::event_based_actor* self) {
    outlet out{self, sink, credit};
    for (int batch = 0; batch < total; ++batch) {
      out.push(batch);
      EXPECT_EQ(out.has_room(), batch < credit);
    }
  });
  host.quiesce();
  std::vector<int> expected(total);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(received, expected);
}

TEST_F(messaging, quiescence_waits_for_chains_of_messages_and_pool_tasks) {
  std::atomic<int> visits{0};
  const auto hop = [&]() -> caf::behavior {
    return {[&](const std::vector<caf::actor>& ring, int left) {
      host.workers().post([&, ring, left] {
        std::this_thread::sleep_for(1ms);
        ++visits;
        if (left > 1)
          caf::anon_send(ring[next()], ring, left - 1);
      });
    }};
  };
  const auto ring = host.all_gather(host.system().spawn(hop));
  if (host.rank() == 0)
    caf::anon_send(ring[0], ring, 20 * host.size());
  host.quiesce();
  EXPECT_EQ(visits, 20);
}

}  // namespace
}  // namespace troupe::test
