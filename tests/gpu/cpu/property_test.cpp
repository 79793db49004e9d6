#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <troupe/sort.hpp>

#include "gpu/checker/sort_reference.hpp"
#include "gpu/cpu/sort/kernels.hpp"

// The CPU's sorts against the reference, bit for bit, on each instruction set.

namespace troupe::reference {
namespace {

struct instruction_set {
  const char* name;
  std::int64_t target;
};

const std::array instruction_sets{instruction_set{"AVX-512", HWY_AVX3},
                                  instruction_set{"AVX2", HWY_AVX2},
                                  instruction_set{"baseline", HWY_STATIC_TARGET}};

/// Highway gives better instruction sets the lower bits.
bool switch_to(const instruction_set& set) {
  hwy::DisableTargets(set.target - 1);
  return gpu::cpu::best_kernels().target == set.target;
}

class cpu_sort : public testing::Test {
 protected:
  void SetUp() override {
    for (const instruction_set& set : instruction_sets) {
      if (switch_to(set))
        sets_.push_back(set);
    }
    ASSERT_FALSE(sets_.empty());
  }

  void TearDown() override { hwy::DisableTargets(0); }

  /// One sorter serves all of a test's cases, so stale scratch memory would show.
  testing::AssertionResult agrees(const sort_case& one) {
    const outputs expected = one.expected();
    for (const instruction_set& set : sets_) {
      switch_to(set);
      if (one.run_with([this](const sort_request& request) { sorter_.run(request); }) != expected) {
        return testing::AssertionFailure()
               << set.name << " differs on " << one.name << ", k = " << one.shape.keep;
      }
    }
    return testing::AssertionSuccess();
  }

  std::uint64_t seed_ = 0;

 private:
  std::vector<instruction_set> sets_;
  pool threads_{3};
  sorter sorter_{threads_, {.choice = device_choice::cpu}};
};

class coverage : public testing::TestWithParam<std::size_t> {};

TEST_P(coverage, includes_the_instruction_set) {
  const instruction_set& set = instruction_sets[GetParam()];
  hwy::DisableTargets(0);
  if ((hwy::SupportedTargets() & set.target) == 0)
    GTEST_SKIP() << "This processor has no " << set.name << ", so no test here runs those kernels";
  EXPECT_TRUE(switch_to(set));
  hwy::DisableTargets(0);
}

INSTANTIATE_TEST_SUITE_P(cpu_sort, coverage, testing::Range(std::size_t{0}, std::size_t{3}));

TEST_F(cpu_sort, every_operation_type_and_length_to_1025) {
  for (std::size_t length = 0; length <= 1025; ++length) {
    for (const operation what : all_operations) {
      for (const number_type type : all_types)
        ASSERT_TRUE(agrees(make_case(what, type, length < 70 ? 3 : 1, length, ++seed_)));
    }
  }
}

TEST_F(cpu_sort, rows_of_one_special_number_show_no_padding) {
  for (std::size_t length = 1; length <= 1025; length += 1 + length / 16) {
    for (const number_type type : all_types) {
      for (const operation what : {operation::argsort, operation::top_indices}) {
        for (int repeat = 0; repeat < 4; ++repeat)
          ASSERT_TRUE(agrees(make_case(what, type, 2, length, pattern::equal, ++seed_)));
      }
    }
  }
}

TEST_F(cpu_sort, many_rows_across_threads) {
  for (const operation what : all_operations) {
    const number_type type = all_types[++seed_ % all_types.size()];
    ASSERT_TRUE(agrees(make_case(what, type, 601, 256, seed_)));
  }
}

TEST_F(cpu_sort, rows_too_long_for_the_network) {
  for (const pattern keys : all_patterns) {
    for (const operation what : all_operations) {
      const number_type type = all_types[++seed_ % all_types.size()];
      ASSERT_TRUE(agrees(make_case(what, type, 1, 1026 + seed_ * 7919 % 20000, keys, seed_)));
    }
  }
}

TEST_F(cpu_sort, rows_too_long_for_one_task) {
  for (const pattern keys : all_patterns) {
    for (const operation what : {operation::sort, operation::argsort, operation::key_value,
                                 operation::values_descending}) {
      const number_type type = all_types[++seed_ % all_types.size()];
      const std::size_t rows = seed_ % 11 == 0 ? 2 : 1;
      ASSERT_TRUE(agrees(make_case(what, type, rows, (1 << 17) - 2 + seed_, keys, seed_)));
    }
  }
}

// Most keys share a cell of each grid, so buckets are dealt again and again.
TEST_F(cpu_sort, keys_that_crowd_at_every_scale) {
  for (const operation what : {operation::sort, operation::argsort, operation::values_ascending}) {
    sort_case crowded =
        make_case(what, number_type::uint64, 1, 200'000, pattern::random_bits, ++seed_);
    for (std::size_t i = 0; i < crowded.shape.length; ++i) {
      const auto key = item_at<std::uint64_t>(crowded.keys.data(), i) >> (i % 8 == 0 ? i % 61 : 58);
      std::memcpy(&crowded.keys[i * sizeof key], &key, sizeof key);
    }
    for (const bool in_place : {false, true}) {
      crowded.in_place = in_place;
      ASSERT_TRUE(agrees(crowded));
    }
  }
}

// A ninth of the keys share a cell, so their bucket is long, yet small beside the whole.
TEST_F(cpu_sort, a_long_bucket_with_spare_memory_of_its_own) {
  sort_case one = make_case(operation::key_value, number_type::uint32, 1, 9 * 135'000,
                            pattern::random_bits, ++seed_);
  for (std::size_t i = 0; i < one.shape.length; i += 9) {
    const std::uint32_t key = item_at<std::uint32_t>(one.keys.data(), i) >> 20;
    std::memcpy(&one.keys[i * sizeof key], &key, sizeof key);
  }
  ASSERT_TRUE(agrees(one));
}

TEST_F(cpu_sort, top_k_of_rows_that_threads_share) {
  constexpr std::array<std::size_t, 5> counts{1, 100, 256, 3000, 30'000};
  for (const pattern keys : all_patterns) {
    for (const operation what : {operation::top_indices, operation::top_values}) {
      const number_type type = all_types[++seed_ % all_types.size()];
      sort_case top = make_case(what, type, 1, 270'001, keys, seed_);
      top.shape.keep = counts[seed_ % counts.size()];
      ASSERT_TRUE(agrees(top));
    }
  }
}

}  // namespace
}  // namespace troupe::reference
