#include <cuda_runtime.h>
#include <gmock/gmock.h>

#define __CUDACC__   // NOLINT(bugprone-reserved-identifier): the emulator stands in for nvcc.
#include "loops.cu"  // NOLINT(bugprone-suspicious-include): likewise.

TEST(gpu_check, the_loops_agree_on_the_emulator) {
  EXPECT_THAT(troupe::checker::compare_loops(), testing::IsEmpty());
}
