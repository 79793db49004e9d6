// Runs gpu/cuda, both its kernels and its host code, on the emulator.

#include <cstdlib>
#include <cstring>
#include <numeric>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <troupe/error.hpp>

#include "gpu/checker/comparison.hpp"
#include "gpu/cuda/resources.hpp"
#include "tests/gpu/emulator/control.hpp"

namespace troupe::checker {
namespace {

using gpu::memory_space;
using reference::operation;
using reference::pattern;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

std::unique_ptr<gpu::cuda_device> open_device(std::size_t memory_limit = 0) {
  return troupe_cuda_backend()->open(0, memory_limit);
}

reference::sort_case case_of(operation what, case_size size, pattern keys,
                             number_type type = number_type::float32) {
  reference::sort_case test = reference::make_case(what, type, size.rows, size.length, keys, 1);
  test.shape.keep = size.keep;
  return test;
}

TEST(cuda_sort, the_edges_between_algorithms_agree_with_the_reference) {
  EXPECT_THAT(compare_sample(*open_device(), edge_sizes(), 16), IsEmpty());
}

TEST(cuda_sort, a_sample_of_short_rows_agrees_with_the_reference) {
  std::mt19937_64 random{7};
  std::vector<case_size> sizes;
  for (int i = 0; i < 224; ++i) {
    const std::size_t length = random() % 1026;
    sizes.push_back({1 + random() % 3, length, random() % (length / (1 + i % 5) + 1)});
  }
  EXPECT_THAT(compare_sample(*open_device(), sizes, 1), IsEmpty());
}

TEST(cuda_sort, long_keys_keep_their_bits_with_and_without_nan) {
  const auto device = open_device();
  for (const number_type type : reference::all_types) {
    for (int variant = 0; variant < 8; ++variant) {
      const std::size_t length = 2100 + variant / 2 % 2;
      auto test = case_of(operation::sort, {1, length, length}, pattern::special, type);
      test.shape.descending = variant % 2 == 0;
      test.in_place = variant < 4;
      EXPECT_TRUE(agrees(*device, test, memory_space::device)) << test.name << " " << variant;
      // Without the exponent's top bit there is no NaN, but there are still both zeros.
      for (std::size_t i = size_of(type) - 1; i < test.keys.size(); i += size_of(type))
        test.keys[i] &= 0xbf;
      EXPECT_TRUE(agrees(*device, test, memory_space::device)) << test.name << " " << variant;
    }
  }
}

TEST(cuda_sort, keys_that_equal_the_padding_give_no_padding_index) {
  const auto device = open_device();
  for (const number_type type : {number_type::float32, number_type::uint32, number_type::uint64}) {
    for (const case_size size : {case_size{3, 37, 37}, {2, 300, 100}, {1, 2500, 300}}) {
      auto test = case_of(operation::top_indices, size, pattern::equal, type);
      test.shape.descending = false;
      test.keys.assign(test.keys.size(), 0xff);
      EXPECT_TRUE(agrees(*device, test, memory_space::host)) << test.name;
    }
  }
}

TEST(cuda_sort, selection_breaks_ties_by_value_and_then_by_index) {
  const auto device = open_device();
  std::mt19937_64 random{3};
  for (const number_type type : reference::all_types) {
    for (const case_size size : {case_size{2, 4500, 40}, {2, 4500, 700}}) {
      auto test = case_of(operation::values_descending, size, pattern::boolean);
      test.shape.value_type = type;
      test.values = reference::make_numbers(type, 9000, pattern::few_distinct, random);
      test.wants_indices = true;
      EXPECT_TRUE(agrees(*device, test, memory_space::host)) << test.name;
    }
  }
}

TEST(cuda_sort, host_data_beyond_the_limit_goes_in_batches_and_chunks) {
  constexpr std::size_t limit = 24'000;
  const auto device = open_device(limit);
  emulator::take_peak_memory();
  std::uint64_t seed = 0;
  for (const case_size size : {case_size{70, 100, 9}, {1, 7001, 20}, {2, 3500, 1200}}) {
    for (const operation what : reference::all_operations) {
      ++seed;
      const auto test = sized_case(what, reference::all_types[seed % 7], size, seed);
      EXPECT_TRUE(agrees(*device, test, memory_space::host)) << test.name;
    }
  }
  EXPECT_LE(emulator::take_peak_memory(), limit);
}

TEST(cuda_sort, device_rows_go_in_batches_that_fit_the_limit) {
  const auto test = case_of(operation::argsort, {7, 2100, 2100}, pattern::special);
  EXPECT_TRUE(agrees(*open_device(150'000), test, memory_space::device));
}

TEST(cuda_sort, too_little_memory_is_an_error) {
  const auto test = case_of(operation::argsort, {1, 3000, 3000}, pattern::special);
  EXPECT_THAT([&] { agrees(*open_device(500), test, memory_space::host); },
              ThrowsMessage<error>(HasSubstr("500 bytes of GPU memory is too little")));
  EXPECT_THAT([&] { agrees(*open_device(500), test, memory_space::device); },
              ThrowsMessage<error>(HasSubstr("but the limit is 500")));
}

TEST(cuda_sort, host_arrays_in_a_device_request_are_refused) {
  const auto test = case_of(operation::sort, {1, 10, 10}, pattern::special);
  const auto run = [](const sort_request& request) {
    open_device()->sort(request, memory_space::device);
  };
  EXPECT_THAT([&] { test.run_with(run); },
              ThrowsMessage<input_error>(HasSubstr("`keys` is not in the memory of GPU 0")));
}

TEST(cuda_sort, device_memory_is_reused) {
  const auto device = open_device();
  const auto test = case_of(operation::argsort, {1, 3000, 3000}, pattern::special);
  EXPECT_TRUE(agrees(*device, test, memory_space::host));
  const std::size_t allocations = emulator::device_allocations();
  EXPECT_TRUE(agrees(*device, test, memory_space::host));
  EXPECT_EQ(emulator::device_allocations(), allocations);
}

TEST(cuda_sort, the_top_of_a_long_row_takes_two_passes_or_three_for_crowded_keys) {
  constexpr std::size_t length = 1 << 19;
  for (const number_type type : {number_type::uint32, number_type::float32}) {
    auto test = case_of(operation::top_indices, {1, length, 10'000}, pattern::random_bits, type);
    std::mt19937 random{1};
    // Most such floats share their leading bits with many others.
    for (std::size_t i = 0; type == number_type::float32 && i < length; ++i) {
      const float key = std::uniform_real_distribution<float>{0, 1}(random);
      std::memcpy(&test.keys[4 * i], &key, 4);
    }
    test.shape.descending = true;
    emulator::usage() = {};
    EXPECT_TRUE(agrees(*open_device(), test, memory_space::device));
    const double reads = static_cast<double>(emulator::usage().bytes_read) / (4 * length);
    // Whole passes, and a few reads of the candidates.
    EXPECT_NEAR(reads, type == number_type::uint32 ? 2.05 : 3.05, 0.05);
  }
}

TEST(cuda_sort, many_long_rows_need_no_pass_over_their_numbers) {
  const auto test = case_of(operation::argsort, {5, 2100, 2100}, pattern::special);
  emulator::usage() = {};
  EXPECT_TRUE(agrees(*open_device(), test, memory_space::device));
  EXPECT_EQ(emulator::usage().sorted_bits, 32);
}

TEST(cuda_sort, pinned_arrays_are_not_staged_and_pageable_ones_use_the_given_copier) {
  constexpr std::size_t length = 3000;
  const auto device = open_device();
  std::size_t staged = 0;
  device->copy_with([&](void* target, const void* source, std::size_t bytes) {
    staged += bytes;
    std::memcpy(target, source, bytes);
  });
  const gpu::pinned_memory pinned = gpu::make_pinned_memory(4 * length);
  std::vector<int> pageable(length);
  for (int* keys : {static_cast<int*>(pinned.get()), pageable.data()}) {
    std::iota(keys, keys + length, 0);
    device->sort({.length = length,
                  .keep = length,
                  .descending = true,
                  .key_type = number_type::int32,
                  .keys = keys,
                  .sorted_keys = keys},
                 memory_space::host);
    EXPECT_TRUE(std::is_sorted(keys, keys + length, std::greater{}));
    EXPECT_EQ(staged, keys == pageable.data() ? 8 * length : 0);
  }
}

TEST(cuda_sort, a_sort_on_a_stream_follows_its_work_and_does_not_wait) {
  constexpr std::size_t length = 3000;
  const auto device = open_device();
  const gpu::owned_stream stream = gpu::make_stream();
  const gpu::pinned_memory pinned = gpu::make_pinned_memory(4 * length);
  const gpu::device_memory array = gpu::make_device_memory(4 * length);
  const gpu::device_memory other = gpu::make_device_memory(4);
  const std::span keys{static_cast<float*>(pinned.get()), length};
  for (const bool descending : {true, false}) {
    std::iota(keys.begin(), keys.end(), -5.0F);
    keys[9] = 1e9;
    emulator::usage() = {};
    cudaMemcpyAsync(array.get(), keys.data(), 4 * length, cudaMemcpyHostToDevice, stream.get());
    device->queue_sort({.length = length,
                        .keep = length,
                        .descending = descending,
                        .keys = array.get(),
                        .sorted_keys = array.get()},
                       stream.get());
    cudaMemcpyAsync(keys.data(), array.get(), 4 * length, cudaMemcpyDeviceToHost, stream.get());
    EXPECT_EQ(emulator::usage().threads, 0);
    // Either stream may be the first to run as far as it can. This makes it the sorter's own.
    if (!descending) {
      device->sort({.length = 1, .keep = 1, .keys = other.get(), .sorted_keys = other.get()},
                   memory_space::device);
    }
    ASSERT_EQ(cudaStreamSynchronize(stream.get()), cudaSuccess);
    EXPECT_EQ(descending ? keys.front() : keys.back(), 1e9);
    EXPECT_EQ(descending ? keys.back() : keys.front(), -5);
  }
}

TEST(cuda_sort, a_sort_follows_a_copy_that_has_returned_but_not_landed) {
  const auto device = open_device();
  const auto test = case_of(operation::argsort, {1, 100, 100}, pattern::random_bits);
  // The first call may allocate, and freeing happens to wait for all streams.
  EXPECT_TRUE(agrees(*device, test, memory_space::device));
  EXPECT_TRUE(agrees(*device, test, memory_space::device));
}

TEST(cuda_sort, every_failing_call_is_reported_and_leaks_nothing) {
  for (const auto& [test, limit] :
       {std::pair{case_of(operation::top_keys, {1, 9000, 5}, pattern::special), 30'000},
        {case_of(operation::sort, {1, 2100, 2100}, pattern::special), 0}}) {
    const std::size_t before = emulator::calls();
    ASSERT_TRUE(agrees(*open_device(limit), test, memory_space::host));
    const std::size_t calls = emulator::calls() - before - 1;  // The last is the destructor's.
    for (std::size_t call = 1; call <= calls; ++call) {
      SCOPED_TRACE(call);
      std::unique_ptr<gpu::cuda_device> device;
      const auto run = [&, &the_test = test, &the_limit = limit] {
        emulator::fail_call(call);
        device = open_device(the_limit);
        agrees(*device, the_test, memory_space::host);
      };
      EXPECT_THAT(run, ThrowsMessage<error>(HasSubstr("injected failure")));
      if (device && call % 8 == 0) {
        EXPECT_TRUE(agrees(*device, test, memory_space::host));
      }
      device.reset();
      ASSERT_EQ(emulator::live_resources(), 0);
    }
  }
}

/// In a child process, since a kernel without a barrier may also crash.
bool agrees_without(const std::string& barrier, const reference::sort_case& test) {
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    close(STDERR_FILENO);
    emulator::remove_barrier(barrier);
    try {
      _exit(agrees(*open_device(), test, memory_space::host) ? 0 : 1);
    } catch (const error&) {
      _exit(1);
    }
  }
  int status = 0;
  EXPECT_EQ(waitpid(child, &status, 0), child);
  return status == 0;
}

TEST(cuda_sort, removing_a_barrier_makes_the_comparison_fail) {
  auto test = case_of(operation::key_value, {2, 2048, 2048}, pattern::random_bits);
  test.in_place = true;
  emulator::take_barriers_seen();
  ASSERT_TRUE(agrees(*open_device(), test, memory_space::host));
  ASSERT_TRUE(agrees_without("no such barrier", test));
  const std::vector<std::string> barriers = emulator::take_barriers_seen();
  EXPECT_THAT(barriers, testing::SizeIs(5));
  for (const std::string& barrier : barriers)
    EXPECT_FALSE(agrees_without(barrier, test)) << barrier;
}

}  // namespace
}  // namespace troupe::checker
