// Jobs on ranks that die.

#include <atomic>
#include <random>

#include <troupe/tasks.hpp>

#include "tests/configs.hpp"
#include "tests/mortal_ranks.hpp"
#include "tests/scratch.hpp"

namespace troupe::test {
namespace {

class jobs_in_process : public testing::Test {
 protected:
  jobs_in_process() {
    register_all_kinds();
    fs::current_path(folder.path());
    set_up_configs();
  }

  ~jobs_in_process() override { fs::current_path(fs::temp_directory_path()); }

  /// Kills the victims at random times within `seconds`.
  std::set<std::string> run(const job& work, int size, const std::vector<int>& victims,
                            double seconds, unsigned seed = 0) {
    mortal_ranks ranks{size, 2, seed};
    return ranks.run([&](runtime& host) {
      const std::jthread killer{[&] {
        std::mt19937 random{seed};
        for (const int each : host.rank() == 0 ? victims : std::vector<int>{}) {
          const double longest = seconds / static_cast<double>(victims.size());
          std::this_thread::sleep_for(
              std::chrono::duration<double>{std::uniform_real_distribution{0.0, longest}(random)});
          ranks.kill(each);
        }
      }};
      job_result own = host.run(work);
      if (host.rank() == 0)
        result = std::move(own);
    });
  }

  void expect_unbroken_results(const job& work) {
    ASSERT_THAT(run(work, 6, {}, 0), all_succeed());
    const named_bytes unbroken = figures_and_files(result, {});
    const double seconds = result.seconds;
    int losses = 0;
    for (unsigned seed = 0; seed < 5; ++seed) {
      const int size = 4 + static_cast<int>(seed);
      const std::vector<int> victims = seed % 2 == 0 ? std::vector{size - 1, 1} : std::vector{2};
      ASSERT_THAT(run(work, size, victims, seconds / 2, seed), all_succeed()) << "seed " << seed;
      EXPECT_THAT(differences(figures_and_files(result, {}), unbroken), testing::IsEmpty());
      losses += result.lost_ranks;
    }
    EXPECT_GT(losses, 0);
  }

  const scratch folder;
  job_result result;
};

TEST_F(jobs_in_process, the_tuning_job_gives_the_unbroken_bytes) {
  expect_unbroken_results(read_config("tune.toml"));
}

TEST_F(jobs_in_process, a_farm_counts_each_command_once) {
  job work = farm_job();
  work.options.quiet = true;
  work.options.report = "run.html";
  work.options.trace = "run.json";
  work["farm"].set("template", "sleep 0.01; : {n}").set("range", "n=1:60");
  expect_unbroken_results(work);
  EXPECT_EQ(result["farm"].at("succeeded").as<int>(), 60);
}

TEST_F(jobs_in_process, an_evaluation_that_keeps_killing_its_rank_fails_alone) {
  mortal_ranks ranks{5, 3};
  std::atomic<std::int64_t> killer = -1;
  const auto errors = ranks.run([&](runtime& host) {
    const tasks objective{[&](const candidate& point) {
      auto none = std::int64_t{-1};
      const auto number = static_cast<std::int64_t>(point.number);
      if (host.rank() != 0 && (killer.compare_exchange_strong(none, number) || none == number))
        ranks.kill(host.rank());
      std::this_thread::sleep_for(5ms);
      return point["x0"];
    }};
    job work{{.quiet = true}};
    work.add("search", "evolve")
        .set("dim", 1)
        .set("bounds", value::list{0, 1})
        .set("evaluations", 40)
        .set("csv", "all.csv")
        .uses("evaluate", "trials");
    work.add("trials", objective, each_rank);
    const int lost = host.run(work).lost_ranks;
    if (!ranks.is_dead(host.rank())) {
      EXPECT_EQ(lost, 3);
    }
  });
  EXPECT_THAT(errors, all_succeed());
  const std::string rows = folder.read("all.csv");
  EXPECT_THAT(rows, HasSubstr("given up, since its rank died 3 times"));
  EXPECT_EQ(rows.find("given up"), rows.rfind("given up"));
}

TEST_F(jobs_in_process, a_job_that_needs_the_dead_rank_fails_or_is_whole) {
  runtime{}.run(read_config("train.toml"));  // Another job needs its model.
  for (const std::string& name : config_names()) {
    const job work = read_config(name);
    ASSERT_THAT(run(work, 4, {}, 0), all_succeed()) << name;
    const named_bytes unbroken = figures_and_files(result, {});
    const double seconds = result.seconds;
    for (unsigned seed = 0; seed < 4; ++seed) {
      const auto errors = run(work, 4, {2}, seconds, seed);
      EXPECT_THAT(errors,
                  testing::AnyOf(all_succeed(),
                                 all_fail_with("rank 2 on .* has died, which .* cannot survive")))
          << name << ", seed " << seed;
      EXPECT_THAT(differences(figures_and_files(result, {}), unbroken), testing::IsEmpty()) << name;
    }
  }
}

TEST_F(jobs_in_process, the_loss_of_a_learner_leaves_a_checkpoint_that_resumes) {
  job work = learning_job();
  work.options.quiet = true;
  work["reader"].set("data", "build/data/glosses.vw");
  for (actor_spec& actor : work.actors) {
    for (const auto& [key, setting] :
         value::table{{"passes", 60}, {"holdout_off", true}, {"shards", 3}}) {
      const auto& known = find_kind(actor.keys.at("kind").as<std::string>())->parameters;
      if (std::ranges::count(known, key, &parameter::name) > 0)
        actor.set(key, setting);
    }
  }
  ASSERT_THAT(run(work, 3, {}, 0), all_succeed());
  const named_bytes unbroken = figures_and_files(result, {});
  work.options.checkpoint = "saved";
  work.options.checkpoint_every = 1ms;
  mortal_ranks ranks{3, 1};
  const auto errors = ranks.run([&](runtime& host) {
    const std::jthread killer{[&](const std::stop_token& over) {
      while (!fs::exists("saved/manifest") && !over.stop_requested())
        std::this_thread::sleep_for(1ms);
      ranks.kill(2);
    }};
    host.run(work);
  });
  EXPECT_THAT(errors, all_fail_with("rank 2 on .* has died, which .* cannot survive"));
  ASSERT_TRUE(fs::exists("saved/manifest"));
  work.options.resume = true;
  work.options.checkpoint_every.reset();
  ASSERT_THAT(run(work, 2, {}, 0), all_succeed());
  EXPECT_THAT(differences(figures_and_files(result, {}), unbroken), testing::IsEmpty());
}

}  // namespace
}  // namespace troupe::test
