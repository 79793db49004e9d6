#include <filesystem>
#include <numeric>

#include <troupe/array.hpp>
#include <troupe/job.hpp>
#include <troupe/job_actor.hpp>

#include "tests/cluster/fixture.hpp"
#include "tests/scratch.hpp"

namespace troupe::test {
namespace {

using number = std::int64_t;

std::atomic<number> made{0};
std::atomic<number> most_ahead{0};

/// Emits its share of 1 to `count`.
class counter final : public job_actor {
 public:
  using job_actor::job_actor;

 private:
  caf::message_handler start() override {
    generate("numbers", [this, at = static_cast<number>(instance()) + 1]() mutable {
      if (at > parameters().get<number>("count"))
        return std::optional<number>{};
      ++made;
      return std::optional{std::exchange(at, at + static_cast<number>(instances()))};
    });
    return {};
  }
};

/// Squares on the pool, and misbehaves at one number if asked.
class squarer final : public job_actor {
 public:
  using job_actor::job_actor;

 private:
  caf::message_handler start() override {
    on_batch<number>("numbers", [this](number n) {
      const std::string fault = n == 50 ? parameters().get<std::string>("fault") : "";
      if (fault == "handler")
        throw input_error{{"data", 50, 1}, "bad"};
      if (fault == "quit")
        return quit(caf::sec::end_of_stream);
      const auto square = [n, fault] {
        if (fault == "pool")
          throw std::runtime_error{"boom"};
        return n * n;
      };
      offload(priority::normal, square, [this](number result) { emit("numbers", result); });
    });
    return {};
  }
};

class summer final : public job_actor {
 public:
  using job_actor::job_actor;

 private:
  caf::message_handler start() override {
    if (parameters().has("output"))
      create_output(parameters().get<std::string>("output")).write("new");
    on_batch<number>("numbers", [this](number n) {
      sum_ += n;
      most_ahead = std::max<number>(most_ahead, made - ++taken_);
    });
    on_end("numbers", [this] {
      request(used("doubler").back(), caf::infinite, sum_)
          .then([this, waiting = hold()](number doubled) { report("total", doubled); });
    });
    return {};
  }

  number sum_ = 0;
  number taken_ = 0;
};

class doubler final : public job_actor {
 public:
  using job_actor::job_actor;

 private:
  caf::message_handler start() override {
    return {[](number n) { return 2 * n; }};
  }
};

/// Sleeps in each step, and counts them down.
struct napper {
  static void on(element<napper>& self, int steps) {
    std::this_thread::sleep_for(self.index().x < 2 ? 2ms : 0ms);
    self.end_step();
    if (steps > 1)
      self.array()[self.index()].send(steps - 1);
  }

  void serialize(auto&) {}
};

class nap_starter final : public job_actor {
 public:
  using job_actor::job_actor;

 private:
  caf::message_handler start() override {
    find_array<napper>(host(), "nappers").broadcast(6);
    return {};
  }
};

class own_instances final : public job_actor {
 public:
  using job_actor::job_actor;

 private:
  caf::message_handler start() override {
    report("seen", value::list{parameters().get<number>("instances"), instances()});
    return {};
  }
};

const bool registered = [] {
  register_kind({.name = "nap_starter", .spawn = spawner<nap_starter>});
  register_kind({.name = "own_instances",
                 .parameters = {{"instances", parameter::type::integer, ""}},
                 .spawn = spawner<own_instances>});
  using type = parameter::type;
  const port numbers = port_of<number>("numbers", "numbers", "");
  register_kind({.name = "counter",
                 .parameters = {{"count", type::integer, "", value{1000}}},
                 .outputs = {numbers},
                 .spawn = spawner<counter>});
  register_kind({.name = "squarer",
                 .parameters = {{"fault", type::text, "", value{""}}},
                 .inputs = {numbers},
                 .outputs = {numbers},
                 .spawn = spawner<squarer>});
  register_kind({.name = "summer",
                 .parameters = {{"output", type::output_path, ""}},
                 .inputs = {numbers},
                 .calls = {{"doubler", "doubling", ""}},
                 .spawn = spawner<summer>});
  register_kind({.name = "doubler", .serves = {"doubling"}, .spawn = spawner<doubler>});
  return true;
}();

class runner : public cluster_test {
 protected:
  runner() {
    work.add("source", "counter", each_rank);
    work.add("squares", "squarer", each_rank).in("numbers", "source.numbers");
    work.add("sum", "summer", host.size() - 1)
        .in("numbers", "squares.numbers")
        .uses("doubler", "twice");
    work.add("twice", "doubler", each_node);
  }

  number total() { return host.run(work)["sum"].at("total").as<number>(); }

  job work;
};

TEST_F(runner, streams_and_calls_give_every_rank_the_result) {
  EXPECT_EQ(total(), 2 * (1000 * 1001 * 2001 / 6));
  work["source"].set("count", 0);
  EXPECT_EQ(total(), 0);
}

TEST_F(runner, an_output_can_feed_several_actors_and_an_input_can_have_several_sources) {
  work["sum"].in("numbers", "source.numbers");
  EXPECT_EQ(total(), 2 * (1000 * 1001 * 2001 / 6 + 1000 * 1001 / 2));
}

TEST_F(runner, an_actor_can_have_more_or_fewer_instances_than_ranks) {
  for (const int count : {1, 7}) {
    work["source"].set("instances", count);
    work["squares"].set("instances", 8 - count);
    work["twice"].set("instances", 5);
    EXPECT_EQ(total(), 2 * (1000 * 1001 * 2001 / 6));
  }
  work["source"].set("instances", 0);
  EXPECT_THAT([&] { total(); }, ThrowsMessage<input_error>(HasSubstr("'instances'")));
}

TEST_F(runner, a_kind_with_its_own_parameter_instances_keeps_it) {
  work.add("own", "own_instances").set("instances", 9);
  EXPECT_THAT(host.run(work)["own"].at("seen").as<std::vector<number>>(),
              testing::ElementsAre(9, 1));
}

TEST_F(runner, the_report_and_the_trace_show_the_balancing_of_an_array) {
  const scratch folder;
  make_array<napper>(host, "nappers", 6, {.balance_every = 2});
  const std::string place = host.all_gather(folder.path()).front();
  job naps{{.trace = place + "trace", .report = place + "page"}};
  naps.add("starter", "nap_starter");
  host.run(naps);
  for (const std::string curve : {"load before", "load after"}) {
    if (host.rank() != 0)
      continue;
    EXPECT_THAT(folder.read("trace"), HasSubstr(R"("name":"nappers","args":{")" + curve));
    EXPECT_THAT(folder.read("page"), HasSubstr("nappers: " + curve + " by balancing"));
  }
}

TEST_F(runner, credit_keeps_a_source_close_to_the_end_of_its_pipeline) {
  made = most_ahead = 0;
  work["source"].set("count", 5000).on(host.size() - 1);
  total();
  EXPECT_LE(most_ahead, 32 * host.size());
}

TEST_F(runner, any_fault_fails_all_ranks_alike_and_keeps_old_outputs) {
  const scratch folder;
  const bool writes = host.rank() == host.size() - 1;
  work["sum"].set("output", host.all_gather(folder.write("out", "old")).back());

  work["squares"].set("fault", "handler");
  EXPECT_THAT([&] { total(); }, ThrowsMessage<input_error>(testing::StrEq("data:50:1: bad")));
  work["squares"].set("fault", "pool");
  EXPECT_THAT([&] { total(); }, ThrowsMessage<error>(HasSubstr(", actor 'squares': boom")));
  work["squares"].set("fault", "quit");
  EXPECT_THAT([&] { total(); }, ThrowsMessage<error>(HasSubstr("'squares' exited early")));
  EXPECT_EQ(folder.read("out"), "old");

  work["squares"].set("fault", "");
  total();
  EXPECT_EQ(folder.read("out"), writes ? "new" : "old");
}

TEST_F(runner, ranks_with_different_jobs_are_refused) {
  NEEDS_SEVERAL_RANKS();
  work["source"].set("count", host.rank());
  EXPECT_THAT([&] { total(); }, ThrowsMessage<input_error>(HasSubstr("different jobs")));
}

}  // namespace
}  // namespace troupe::test
