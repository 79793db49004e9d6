#include <gtest/gtest.h>

#include "apps/bench/tasks/rank_uts.hpp"

namespace troupe::uts {
namespace {

TEST(uts, work_that_starts_on_rank_0_gives_the_published_counts) {
  runtime host;
  task_scheduler scheduler{host};
  for (const tree shape : {tree::t1, tree::t3}) {
    const counts found = count_with_tasks(shape, host, scheduler);
    EXPECT_EQ(found.nodes, published(shape).nodes);
    EXPECT_EQ(found.leaves, published(shape).leaves);
    EXPECT_EQ(found.depth, published(shape).depth);
  }
  for (const std::uint64_t tasks : scheduler.finish().tasks_by_rank)
    EXPECT_GT(tasks, 0U);
}

}  // namespace
}  // namespace troupe::uts
