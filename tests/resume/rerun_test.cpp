// Each job in configs/ is made to fail at random moments, and then runs again on the same runtime.

#include <troupe/job_actor.hpp>

#include "tests/cluster/fixture.hpp"
#include "tests/configs.hpp"
#include "tests/scratch.hpp"

namespace troupe::test {
namespace {

constexpr int failures_per_job = 8;

/// Throws after a while, and keeps the job from ending before that.
class saboteur final : public job_actor {
 public:
  using job_actor::job_actor;

 private:
  caf::message_handler start() override {
    delayed_send(this, std::chrono::microseconds{parameters().get<std::int64_t>("delay")}, 0);
    return {[waiting = hold()](int) { throw error{"sabotage"}; }};
  }
};

class rerun : public cluster_test, public testing::WithParamInterface<std::string> {
 protected:
  static void SetUpTestSuite() {
    register_all_kinds();
    register_kind({.name = "saboteur",
                   .parameters = {{"delay", parameter::type::integer, ""}},
                   .checkpoints = true,
                   .spawn = spawner<saboteur>});
  }

  rerun() {
    fs::current_path(
        host.all_gather(fs::path{folder.write("mark", "")}.parent_path().string()).front());
    host.agree([&] {
      if (host.rank() == 0)
        set_up_configs();
    });
  }

  ~rerun() override { fs::current_path(fs::temp_directory_path()); }

  /// Runs the job from what the folder had at first, and returns its files and figures.
  named_bytes outcome(const job& work, double* seconds = nullptr) {
    const job_result result = host.run(work);
    if (seconds != nullptr)
      *seconds = result.seconds;
    named_bytes found = figures_and_files(result, inputs);
    host.all_gather(0);
    host.agree([&] {
      for (const auto& [name, bytes] : found)
        if (host.rank() == 0)
          fs::remove(name);
    });
    return found;
  }

  const scratch folder;
  std::set<fs::path> inputs{"build/data/glosses.vw"};
};

TEST_P(rerun, gives_the_clean_result) {
  if (GetParam() == "rank.toml") {
    host.run(read_config("train.toml"));
    inputs.insert("build/glosses.model");
  }
  job work = read_config(GetParam());
  const auto token = std::make_shared<int>();
  work.actors.back().attached = token;
  double seconds = 0;
  const auto clean = outcome(work, &seconds);
  ASSERT_GE(clean.size(), 3);
  std::mt19937 random{7};
  for (int round = 0; round < failures_per_job; ++round) {
    const double share = std::uniform_real_distribution{}(random);
    job doomed = work;
    doomed.add("saboteur", "saboteur", static_cast<int>(random() % host.size()))
        .set("delay", static_cast<std::int64_t>(share * seconds * 1e6));
    EXPECT_THAT([&] { host.run(doomed); }, ThrowsMessage<error>(HasSubstr("sabotage")));
    EXPECT_THAT(differences(outcome(work), clean), testing::IsEmpty())
        << "after a failure at " << share << " of the run";
  }
  host.quiesce();
  EXPECT_EQ(token.use_count(), 2) << "an actor has outlived its job, and keeps the plan";
}

INSTANTIATE_TEST_SUITE_P(configs, rerun, testing::ValuesIn(config_names()));

}  // namespace
}  // namespace troupe::test
