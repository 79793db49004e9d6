// Each job in configs/ is made to fail at random moments, and then runs again on the same runtime.

#include <filesystem>
#include <fstream>
#include <random>
#include <ranges>
#include <sstream>

#include <troupe/evolve.hpp>
#include <troupe/farm.hpp>
#include <troupe/job.hpp>
#include <troupe/job_actor.hpp>
#include <troupe/learning.hpp>
#include <troupe/sorting.hpp>

#include "tests/cluster/fixture.hpp"
#include "tests/scratch.hpp"

namespace troupe::test {
namespace {

namespace fs = std::filesystem;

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

std::vector<std::string> config_names() {
  std::vector<std::string> names;
  for (const fs::directory_entry& each : fs::directory_iterator{CONFIGS})
    names.push_back(each.path().filename());
  std::ranges::sort(names);
  return names;
}

/// Enough for several blocks.
void write_examples(const fs::path& path) {
  std::mt19937 random{1};
  std::ofstream file{path};
  for (int line = 0; line < 6000; ++line) {
    const auto signal = random() % 50;
    file << (signal % 2 == 0 || random() % 8 == 0 ? 1 : -1) << " 'n" << line << "|w s" << signal
         << " n" << random() % 900 << ' ' << std::string(250, 'x') << '\n';
  }
}

using named_bytes = std::map<std::string, std::string>;

std::set<std::string> differences(const named_bytes& one, const named_bytes& other) {
  named_bytes unequal;
  std::ranges::set_symmetric_difference(one, other, std::inserter(unequal, unequal.end()));
  const auto names = std::views::keys(unequal);
  return {names.begin(), names.end()};
}

class rerun : public cluster_test, public testing::WithParamInterface<std::string> {
 protected:
  static void SetUpTestSuite() {
    register_learning_kinds();
    register_sorting_kinds();
    register_farm_kinds();
    register_evolution_kinds();
    register_kind({.name = "saboteur",
                   .parameters = {{"delay", parameter::type::integer, ""}},
                   .checkpoints = true,
                   .spawn = spawner<saboteur>});
  }

  rerun() {
    fs::current_path(
        host.all_gather(fs::path{folder.write("mark", "")}.parent_path().string()).front());
    host.agree([&] {
      if (host.rank() != 0)
        return;
      fs::copy(CONFIGS, "configs");
      fs::create_directories("build/data");
      write_examples("build/data/glosses.vw");
    });
  }

  ~rerun() override { fs::current_path(fs::temp_directory_path()); }

  static job read(const std::string& name) {
    job work = job::read("configs/" + name);
    work.options.quiet = true;
    if (name == "tune.toml")
      work["search"].set("evaluations", 16);
    return work;
  }

  /// Runs the job from what the folder had at first, and returns its files and figures.
  named_bytes outcome(const job& work, double* seconds = nullptr) {
    const job_result result = host.run(work);
    if (seconds != nullptr)
      *seconds = result.seconds;
    named_bytes found;
    for (const auto& [actor, reports] : result.actors) {
      for (const char* field :
           {"average_loss", "examples", "auc", "items", "succeeded", "failed", "best_value"}) {
        if (reports.contains(field))
          found[actor + '.' + field] =
              (std::ostringstream{} << std::hexfloat << reports.at(field).as<double>()).str();
      }
    }
    for (const fs::directory_entry& each : fs::recursive_directory_iterator{"build"}) {
      if (each.is_regular_file() && !inputs.contains(each.path()))
        found[each.path()] = (std::ostringstream{} << std::ifstream{each.path()}.rdbuf()).str();
    }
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
    host.run(read("train.toml"));
    inputs.insert("build/glosses.model");
  }
  job work = read(GetParam());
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
