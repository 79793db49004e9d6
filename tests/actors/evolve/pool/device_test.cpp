// Runs <troupe/gpu_evolution.hpp> on the emulator.

#include <cstdlib>
#include <set>
#include <thread>

#include <cuda_runtime.h>
#include <gmock/gmock.h>

#include "tests/gpu/emulator/control.hpp"

#define __CUDACC__  // NOLINT(bugprone-reserved-identifier): the emulator stands in for nvcc.
#include <troupe/gpu_evolution.hpp>

#include "tests/actors/evolve/pool/reference.hpp"

namespace troupe::test {
namespace {

const int has_two_gpus = setenv("TROUPE_EMULATED_GPUS", "2", 1);

const auto mutation = [](creature& one, random_stream& random) { mutate(one, random); };

TEST(device_map, any_degree_matches_serial_loops_with_one_allocation) {
  pool threads{2};
  for (const unsigned degree : {0, 1, 7}) {
    std::set<unsigned> used;
    const auto watched = [&used](creature& one, random_stream& random) {
      used.insert(blockIdx.x * blockDim.x + threadIdx.x);
      mutate(one, random);
    };
    const std::size_t before = emulator::device_allocations();
    const pool_evolution<creature> evolution{threads,
                                             breeding(gpu::device_map<creature>(watched)),
                                             {.seed = 9, .degrees = {.evolve = degree}}};
    for (const std::uint32_t size : {30, 4})
      EXPECT_EQ(evolution.run(founders(size)).population, bred_serially(founders(size), 9));
    EXPECT_EQ(used.size(), degree == 0 ? litter : degree);
    EXPECT_EQ(emulator::device_allocations(), before + 1);
  }
  EXPECT_EQ(emulator::live_resources(), 0);
}

TEST(device_map, runs_on_the_gpu_of_its_rank_on_any_thread) {
  struct fourth_rank {
    std::vector<int> nodes{0, 1, 0, 1};
    [[nodiscard]] static int rank() { return 3; }
    [[nodiscard]] const std::vector<int>& node_of_rank() const { return nodes; }
  };
  gpu::select_device(fourth_rank{});
  const evolution_map<creature> on_device = gpu::device_map<creature>(mutation);
  ASSERT_EQ(cudaSetDevice(0), cudaSuccess);
  pool threads{1};
  std::vector<creature> some = founders(3);
  int used = -1;
  std::jthread{[&] {
    on_device(some, evolution_phase{threads, {}, 0});
    cudaGetDevice(&used);
  }}.join();
  EXPECT_EQ(used, 1);
}

TEST(device_map, follows_a_changing_number_of_individuals) {
  pool threads{1};
  const evolution_map<creature> on_device = gpu::device_map<creature>(mutation);
  for (const std::uint32_t size : {0, 3, 700, 257}) {
    const evolution_phase phase{threads, {.seed = size}, 0};
    std::vector<creature> found = founders(size);
    std::vector<creature> expected = found;
    on_device(found, phase);
    evolution_map<creature>{mutation}(expected, phase);
    EXPECT_EQ(found, expected);
  }
}

TEST(device_map, a_failed_call_reaches_the_caller_and_the_run_can_go_on) {
  pool threads{1};
  const auto fresh = [&] {
    return pool_evolution<creature>{threads, breeding(gpu::device_map<creature>(mutation))};
  };
  std::size_t failures = 0;
  for (bool failed = true; failed;) {
    const pool_evolution<creature> evolution = fresh();
    evolution_state<creature> state{founders(5)};
    emulator::fail_call(failures + 1);
    try {
      evolution.step(state);
      failed = false;
    } catch (const error&) {
      ++failures;
    }
    emulator::fail_call(0);
    evolution.resume(state);
    EXPECT_EQ(state.population, bred_serially(founders(5), 0));
  }
  EXPECT_GE(failures, 5);  // Allocating, both copies, launching and waiting.
  EXPECT_EQ(emulator::live_resources(), 0);
}

}  // namespace
}  // namespace troupe::test
