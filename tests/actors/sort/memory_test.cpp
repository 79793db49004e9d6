#include "actors/sort/algorithm/memory.hpp"

#include <gtest/gtest.h>

#include "base/core/messages.hpp"
#include "tests/scratch.hpp"

namespace troupe::sort {
namespace {

TEST(available_memory, is_the_least_that_the_kernel_and_the_cgroups_leave) {
  const test::scratch root;
  root.write("proc/meminfo", "MemTotal: 900 kB\nMemAvailable: 500 kB\n");
  root.write("proc/self/cgroup", "0::/batch/step\n");
  root.write("sys/fs/cgroup/batch/step/memory.max", "max\n");
  EXPECT_EQ(available_memory(root.path()), 512'000);
  root.write("sys/fs/cgroup/batch/memory.max", "9000\n");
  root.write("sys/fs/cgroup/batch/memory.current", "5000\n");
  root.write("sys/fs/cgroup/batch/memory.stat",
             "anon 2000\ninactive_file 1000\nactive_file 2000\n");
  EXPECT_EQ(available_memory(root.path()), 7000);
}

TEST(available_memory, knows_cgroups_of_version_1) {
  const test::scratch root;
  root.write("proc/self/cgroup", "3:cpu:/other\n2:memory:/job\n");
  root.write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "9000\n");
  root.write("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "5000\n");
  root.write("sys/fs/cgroup/memory/job/memory.stat", "total_inactive_file 500\n");
  EXPECT_EQ(available_memory(root.path()), 4500);
}

using base::parse_bytes;

TEST(parse_bytes, needs_a_positive_number_and_a_unit) {
  EXPECT_EQ(parse_bytes("1.5k"), 1536);
  EXPECT_EQ(parse_bytes("8GiB"), std::uint64_t{8} << 30);
  for (const char* bad : {"", "8", "G", "-1G", "0M", "nanM", "8X", "8Gs", "9E"})
    EXPECT_EQ(parse_bytes(bad), std::nullopt) << bad;
}

}  // namespace
}  // namespace troupe::sort
