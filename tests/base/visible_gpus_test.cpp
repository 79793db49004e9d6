#include "base/system/visible_gpus.hpp"

#include <set>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "tests/scratch.hpp"

namespace troupe::base {
namespace {

/// What a process sees on a host with three GPUs, if its cgroup lets it open these.
std::vector<std::uint64_t> seen(const std::vector<int>& allowed, const char* listed) {
  const test::scratch root;
  for (const std::string minor : {"0", "1", "2"}) {
    root.write(
        "proc/driver/nvidia/gpus/0000:0" + minor + ":00.0/information",
        fmt::format("Model: \t\t H100\nGPU UUID: \t GPU-a{0}f0-11\nDevice Minor: \t {0}\n", minor));
  }
  for (const int minor : allowed)
    root.write("dev/nvidia" + std::to_string(minor), "");
  if (listed != nullptr)
    setenv("CUDA_VISIBLE_DEVICES", listed, 1);
  std::vector<std::uint64_t> identities;
  for (const visible_gpu& each : visible_gpus(root.path()))
    identities.push_back(each.identity);
  unsetenv("CUDA_VISIBLE_DEVICES");
  return identities;
}

TEST(visible_gpus, a_gpu_has_one_identity_under_any_number_or_name) {
  unsetenv("CUDA_VISIBLE_DEVICES");
  const std::vector<std::uint64_t> all = seen({0, 1, 2}, nullptr);
  ASSERT_EQ(std::set(all.begin(), all.end()).size(), 3);
  EXPECT_EQ(seen({1}, "0"), std::vector{all[1]});
  EXPECT_EQ(seen({2}, nullptr), std::vector{all[2]});
  EXPECT_EQ(seen({0, 1, 2}, "2, GPU-a0,-1,1"), (std::vector{all[2], all[0]}));
  EXPECT_TRUE(seen({0, 1, 2}, "").empty());
}

}  // namespace
}  // namespace troupe::base
