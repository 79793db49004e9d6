// Real jobs on many ranks of one process: the results of one rank, and little traffic.

#include <fstream>
#include <random>

#include "base/files/file.hpp"
#include "cluster/runtime/simulation.hpp"
#include "tests/cluster/fixture.hpp"
#include "tests/configs.hpp"
#include "tests/scratch.hpp"

namespace troupe::test {
namespace {

constexpr int many = 128;

/// On a few cores, any of so many threads may have to wait long for its turn.
const runtime_options crowded{.threads = 1, .slow_handler = 60s};

struct traffic_totals {
  double mean_messages = 0;
  std::uint64_t most_messages = 0;
  double mean_bytes = 0;
  double seconds = 0;
};

traffic_totals run_on(int ranks, const std::function<void(runtime&)>& program) {
  const auto start = std::chrono::steady_clock::now();
  traffic_totals totals;
  for (const auto& rank : cluster::run_in_process({ranks, 300us, 7}, crowded, program)) {
    totals.mean_messages += static_cast<double>(rank.messages_sent) / ranks;
    totals.most_messages = std::max(totals.most_messages, rank.messages_sent);
    totals.mean_bytes += static_cast<double>(rank.bytes_sent) / ranks;
  }
  totals.seconds = std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
  return totals;
}

/// While a job runs, each rank adds two messages a second, so a slow machine sends more.
double allowance(const traffic_totals& totals) {
  return 4 * totals.seconds;
}

class configs_at_scale : public testing::TestWithParam<std::string> {
 protected:
  static void SetUpTestSuite() { register_all_kinds(); }

  configs_at_scale() {
    fs::current_path(folder.path());
    set_up_configs();
    work = read_config(GetParam());
  }

  ~configs_at_scale() override { fs::current_path(fs::temp_directory_path()); }

  named_bytes outcome(int ranks) {
    job_result result;
    totals = run_on(ranks, [&](runtime& host) {
      job_result own = host.run(work);
      if (host.rank() == ranks - 1)
        result = std::move(own);
    });
    named_bytes found = figures_and_files(result, inputs);
    for (const auto& [name, bytes] : found)
      fs::remove(name);
    return found;
  }

  const scratch folder;
  std::set<fs::path> inputs{"build/data/glosses.vw"};
  job work;
  traffic_totals totals;
};

TEST_P(configs_at_scale, give_the_bytes_of_one_rank_with_few_messages) {
  if (GetParam() == "rank.toml") {
    runtime{}.run(read_config("train.toml"));
    inputs.insert("build/glosses.model");
  }
  const named_bytes alone = outcome(1);
  ASSERT_GE(alone.size(), 3);
  EXPECT_THAT(differences(outcome(many), alone), testing::IsEmpty());

  // One step between all pairs of ranks would add 127. A sort's rounds and exchange add fewer.
  const int exchanges = GetParam() == "rank.toml" ? 1 : 0;
  EXPECT_LT(totals.mean_messages, 100 + exchanges * 80 + allowance(totals));
  // The rank that deals the input, or collects the results, speaks to each other rank.
  EXPECT_LT(totals.most_messages, 16 * (many + allowance(totals)));
}

TEST_P(configs_at_scale, give_the_same_bytes_with_more_instances_than_ranks) {
  if (GetParam() == "rank.toml") {
    runtime{}.run(read_config("train.toml"));
    inputs.insert("build/glosses.model");
  }
  const named_bytes alone = outcome(1);
  for (actor_spec& actor : work.actors) {
    const auto kind_name = actor.keys.at("kind").as<std::string>();
    if (!find_kind(kind_name)->single && kind_name != "tasks")
      actor.set("instances", 5);
  }
  work.options.checkpoint = "saved";
  work.options.checkpoint_every = 5ms;
  EXPECT_THAT(differences(outcome(2), alone), testing::IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(all, configs_at_scale, testing::ValuesIn(config_names()));

/// Sorts keys with a heavy tail of ties, and returns the largest share.
std::uint64_t sort_on(int ranks, std::size_t size, std::int64_t min_share, traffic_totals& totals) {
  register_all_kinds();
  const scratch folder;
  std::vector<std::uint32_t> keys(size);
  std::ranges::generate(keys, [random = std::mt19937{3}]() mutable {
    return 1'000'000 / (1 + random() % 1'000'000);
  });
  const auto bytes = [&] { return std::string{reinterpret_cast<char*>(keys.data()), 4 * size}; };
  std::ofstream{folder.path("in")} << bytes();
  job work;
  work.options.quiet = true;
  work.add("order", "sort")
      .set("input", folder.path("in"))
      .set("output", folder.path("out"))
      .set("dtype", "uint32")
      .set("min_share", min_share);
  std::int64_t largest = 0;
  totals = run_on(ranks, [&](runtime& host) {
    const job_result result = host.run(work);
    if (host.rank() == 0)
      largest = result.actors.at("order").at("largest_share").as<std::int64_t>();
  });
  std::ranges::sort(keys);
  EXPECT_TRUE(base::try_read_text(folder.path("out")) == bytes());
  return largest;
}

TEST(scale, a_sort_exchanges_in_two_levels_and_a_small_one_uses_few_ranks) {
  constexpr std::size_t size = 1 << 18;
  traffic_totals totals;
  EXPECT_LE(sort_on(many, size, 1, totals), size * 104 / 100 / many + 1);
  EXPECT_LT(totals.mean_messages, many + allowance(totals));
  EXPECT_GE(sort_on(many, size, size / 20, totals), size / 20);
}

TEST(scale, an_empty_program_costs_a_rank_the_same_on_any_number) {
  const auto program = [](runtime& host) {
    host.agree([] {});
    host.quiesce();
  };
  const traffic_totals few = run_on(16, program);
  const traffic_totals all = run_on(4 * many, program);
  EXPECT_LT(all.mean_messages, 1.5 * few.mean_messages);
  EXPECT_LT(all.most_messages, 1.5 * few.most_messages);
}

TEST(scale, a_failure_on_every_rank_is_not_told_to_every_rank) {
  std::atomic<int> agreeing{0};
  const traffic_totals totals = run_on(many, [&](runtime& host) {
    try {
      host.run([&](caf::blocking_actor*) {
        host.all_gather(0);
        throw input_error{"bad"};
      });
    } catch (const input_error& seen) {
      agreeing += std::string_view{seen.what()} == "bad" ? 1 : 0;
    }
  });
  EXPECT_EQ(agreeing, many);
  EXPECT_LT(totals.mean_messages, 60);
}

TEST(scale, bytes_are_counted_at_both_ends) {
  const auto counts = cluster::run_in_process({5, 1ms, 3}, crowded, [](runtime& host) {
    host.run([&](caf::blocking_actor* self) {
      const auto all = host.all_gather(caf::actor_cast<caf::actor>(self));
      if (host.rank() == 3)
        self->send(all[4], buffer{1'000'000});
      if (host.rank() == 4)
        self->receive([](const buffer&) {});
    });
  });
  const auto about_a_million = AllOf(testing::Gt(1'000'000), testing::Lt(1'010'000));
  EXPECT_THAT(counts[3].bytes_sent, about_a_million);
  EXPECT_THAT(counts[4].bytes_received, about_a_million);
  EXPECT_LT(counts[4].bytes_sent, 10'000);
}

}  // namespace
}  // namespace troupe::test
