#include <set>

#include <troupe/evolution_actor.hpp>
#include <troupe/job.hpp>
#include <troupe/rank_evolution.hpp>

#include "tests/actors/evolve/pool/reference.hpp"
#include "tests/cluster/fixture.hpp"

TROUPE_MESSAGE(troupe::evolution_state<troupe::test::creature>);

namespace troupe::test {
namespace {

const rank_map<creature> mutation{"mutate", mutate};

const rank_map<creature> fault{"fault", [](creature& one, random_stream&) {
                                 if (one.tag >= 3)
                                   throw input_error{"bad tag " + std::to_string(one.tag)};
                               }};

std::atomic<int> this_rank;

const rank_map<int> locate{"locate", [](int& rank, random_stream&) {
                             std::this_thread::sleep_for(1ms);
                             rank = this_rank;
                           }};

class rank_maps : public cluster_test {
 protected:
  rank_maps() : cluster_test{{.threads = 2}} { this_rank = host.rank(); }

  task_scheduler scheduler{host};
};

TEST_F(rank_maps, any_degree_and_task_size_match_serial_loops) {
  // Every rank leads a run of its own, so their tasks mix.
  const std::uint64_t seed = host.rank();
  for (const auto& [degree, per_task] : {std::pair{0U, 1U}, {1U, 40U}, {3U, 7U}}) {
    const pool_evolution<creature> evolution{host.workers(),
                                             breeding(mutation.on(scheduler, per_task)),
                                             {.seed = seed, .degrees = {.evolve = degree}}};
    EXPECT_EQ(evolution.run(founders(30)).population, bred_serially(founders(30), seed));
  }
  EXPECT_EQ(scheduler.finish().tasks, host.size() * lifetime * (75 + 2 + 11));
}

TEST_F(rank_maps, every_rank_takes_part) {
  if (host.rank() != 0)
    return;
  std::set<int> seen;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (std::ssize(seen) < host.size() && std::chrono::steady_clock::now() < deadline) {
    std::vector<int> ranks(50, -1);
    locate.on(scheduler)(ranks, {host.workers(), {}, 0});
    seen.insert(ranks.begin(), ranks.end());
  }
  EXPECT_EQ(seen.size(), host.size());
}

TEST_F(rank_maps, the_first_exception_arrives_and_the_degree_bounds_the_tasks_under_way) {
  if (host.rank() == 0) {
    std::vector<creature> all = founders(50);
    EXPECT_THAT([&] { fault.on(scheduler)(all, {host.workers(), {}, 4}); },
                ThrowsMessage<input_error>("bad tag 3"));
  }
  EXPECT_EQ(scheduler.finish().tasks, 3 + 4);
}

TEST_F(rank_maps, misuse_and_cancellation_throw) {
  EXPECT_THROW(std::ignore = mutation.on(scheduler, 0), input_error);
  std::vector<creature> all = founders(5);
  const auto run = [&](const std::atomic<bool>* stop) {
    mutation.on(scheduler)(all, {host.workers(), {}, 0, priority::normal, stop});
  };
  EXPECT_THAT([&] { async(host.workers(), [&] { run(nullptr); }).get(); },
              ThrowsMessage<error>(HasSubstr("thread of a pool")));
  const std::atomic<bool> stop{true};
  EXPECT_THROW(run(&stop), cancelled_error);
}

using population = evolution_state<creature>;

constexpr std::uint32_t populations = 150;

std::atomic<std::uint32_t> populations_sent;

/// Large ones come before small ones, which would finish first if they could.
std::vector<creature> numbered(std::uint32_t number) {
  return founders(number % 10 == 0 ? 200 + number : 1 + number % 10);
}

class source final : public job_actor {
 public:
  using job_actor::job_actor;

 private:
  caf::message_handler start() override {
    populations_sent = 0;
    generate("populations", []() -> std::optional<population> {
      if (populations_sent == populations)
        return std::nullopt;
      return population{numbered(populations_sent++)};
    });
    return {};
  }
};

/// It runs on the source's rank.
class sink final : public job_actor {
 public:
  using job_actor::job_actor;

 private:
  caf::message_handler start() override {
    on_batch<population>("populations", [this](const population& evolved) {
      EXPECT_LT(populations_sent - received_, populations / 2);
      EXPECT_EQ(evolved.population, bred_serially(numbered(received_), seed()));
      report("received", std::int64_t{++received_});
    });
    return {};
  }

  std::uint32_t received_ = 0;
};

class evolution_jobs : public cluster_test {
 protected:
  static void SetUpTestSuite() {
    const port stream = population_port<creature>();
    register_kind({.name = "source", .outputs = {stream}, .spawn = spawner<source>});
    register_kind({.name = "sink", .inputs = {stream}, .spawn = spawner<sink>});
    troupe::register_kind(troupe::evolution_kind<creature>(
        "breed", [](const troupe::settings&) { return breeding(); }));
    register_kind(evolution_kind<creature>("fail", [](const settings&) {
      return breeding([](std::span<creature>, const evolution_phase& phase) {
        throw error{"stillborn at degree " + std::to_string(phase.degree())};
      });
    }));
  }

  job_result run(const std::string& kind_name) {
    troupe::job work{{.seed = 11}};
    work.add("source", "source");
    work.add("evolve", kind_name, host.size() - 1)
        .set("evolve_degree", 2)
        .in("populations", "source.populations");
    work.add("sink", "sink").in("populations", "evolve.populations");
    return host.run(work);
  }
};

TEST_F(evolution_jobs, a_stream_comes_out_in_order_and_holds_its_source_back) {
  EXPECT_EQ(run("breed")["sink"].at("received").as<std::int64_t>(), populations);
}

TEST_F(evolution_jobs, an_exception_fails_the_job_on_every_rank) {
  EXPECT_THAT([&] { run("fail"); }, ThrowsMessage<error>(HasSubstr("stillborn at degree 2")));
}

}  // namespace
}  // namespace troupe::test
