#include "base/system/core_budget.hpp"

#include <numeric>

#include <gmock/gmock.h>

#include "tests/scratch.hpp"

namespace troupe::base {
namespace {

std::vector<int> cores(int first, int count) {
  std::vector<int> result(count);
  std::iota(result.begin(), result.end(), first);
  return result;
}

TEST(core_budget, uses_what_the_batch_system_gave) {
  const std::vector<core_claim> ranks{{"a", cores(20, 15)}};
  EXPECT_EQ(share_cores(ranks)[0].cores, 15);
}

TEST(core_budget, splits_shared_cores_within_a_node_only) {
  const core_claim a{"a", cores(0, 6)};
  const std::vector<core_claim> ranks{a, a, a, {"b", cores(0, 6)}};
  EXPECT_EQ(share_cores(ranks)[0].cores, 2);
  EXPECT_FALSE(share_cores(ranks)[0].oversubscribed);
  EXPECT_EQ(share_cores(ranks)[3].cores, 6);
}

TEST(core_budget, notices_more_ranks_than_cores) {
  const std::vector<core_claim> ranks(3, {"a", cores(0, 2)});
  EXPECT_EQ(share_cores(ranks)[1].cores, 1);
  EXPECT_TRUE(share_cores(ranks)[1].oversubscribed);
}

TEST(core_budget, splits_a_quota_among_its_ranks) {
  const std::vector<core_claim> ranks(2, {"a", cores(0, 64), {}, 6.0, "/job"});
  EXPECT_EQ(share_cores(ranks)[0].cores, 3);
}

TEST(core_budget, reads_the_tightest_quota_of_both_cgroup_versions) {
  const test::scratch root;
  root.write("job/cpu.max", "250000 100000\n");
  root.write("job/step/cpu.max", "max 100000\n");
  core_claim two;
  read_cgroup_quota(two, "0::/job/step\n", root.path());
  EXPECT_EQ(two.quota, 2.5);

  root.write("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  root.write("cpu,cpuacct/x/cpu.cfs_quota_us", "400000\n");
  root.write("cpu,cpuacct/x/cpu.cfs_period_us", "100000\n");
  core_claim one;
  read_cgroup_quota(one, "3:cpuset:/job\n2:cpu,cpuacct:/x\n", root.path());
  EXPECT_EQ(one.quota, 4);
}

TEST(core_budget, warns_only_when_binding_wastes_cores) {
  std::vector<core_claim> ranks{{"a", {0}, cores(0, 2)}};
  EXPECT_THAT(unused_cores_warning(ranks).value_or(""), testing::HasSubstr("--bind-to none"));
  ranks.push_back({"a", {1}, cores(0, 2)});
  EXPECT_FALSE(unused_cores_warning(ranks));
}

}  // namespace
}  // namespace troupe::base
