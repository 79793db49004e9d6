// Runs the kernels of <troupe/gpu.hpp> on the emulator.

#include <cmath>
#include <string>

#include <cuda_runtime.h>
#include <gmock/gmock.h>

#include <troupe/detail/loop_kernels.hpp>
#include <troupe/parallel.hpp>

namespace troupe::gpu::detail {
namespace {

const auto launch = []<class Body>(std::size_t size, Body body,
                                   void (*kernel)(std::size_t, Body) = for_each_index<Body>) {
  const launch_shape shape = shape_for(size);
  void* arguments[] = {&size, &body};
  ASSERT_EQ(cudaLaunchKernel(kernel, shape.blocks, shape.threads, arguments), cudaSuccess);
  ASSERT_EQ(cudaStreamSynchronize(nullptr), cudaSuccess);
};

template <class T, class Map>
T reduce(std::size_t size, const Map& map, const run_options& options) {
  const std::size_t leaf = troupe::detail::leaf_size(options);
  std::vector<T> totals(leaf_count(size, leaf));
  reduce_into(launch, totals.data(), size, leaf, T{}, map, std::plus{});
  return totals[0];
}

TEST(kernels_on_cpu, every_index_is_visited_once) {
  for (const std::size_t size : {1, 255, 256, 257, 2'500'003}) {
    std::vector<char> visits(size);
    launch(size, [&](std::size_t i) { ++visits.at(i); });
    EXPECT_EQ(std::ranges::count(visits, 1), size);
  }
}

TEST(kernels_on_cpu, every_cell_is_visited_once) {
  std::vector<std::vector<int>> visits(7, std::vector<int>(300));
  const auto visit = [&](std::size_t row, std::size_t column) { ++visits.at(row).at(column); };
  launch(7 * 300, visit_cell<decltype(visit)>{300, visit});
  EXPECT_THAT(visits, testing::Each(std::vector<int>(300, 1)));
}

/// Its sum shows where the brackets went.
struct term {
  std::string text;
  term operator+(const term& right) const { return {"(" + text + "+" + right.text + ")"}; }
};

TEST(kernels_on_cpu, a_reduction_has_the_brackets_of_the_pool) {
  pool threads{3};
  const auto name = [](std::size_t i) { return term{std::to_string(i)}; };
  for (const std::size_t min_size : {1, 3, 8})
    for (std::size_t size = 1; size < 100; ++size) {
      const run_options options{.min_size = min_size};
      EXPECT_EQ(reduce<term>(size, name, options).text,
                parallel_reduce(threads, size, term{}, name, std::plus{}, options).text);
    }
  const auto wave = [](std::size_t i) {
    return std::sin(static_cast<float>(i)) * static_cast<float>(i % 1000);
  };
  EXPECT_EQ(reduce<float>(200'001, wave, {}),
            parallel_reduce(threads, 200'001, 0.0F, wave, std::plus{}));
}

TEST(kernels_on_cpu, a_warp_of_a_reduction_maps_neighbouring_items) {
  std::vector<unsigned> threads(100'000);
  const auto note = [&](std::size_t i) {
    threads.at(i) = threadIdx.x;
    return 1;
  };
  EXPECT_EQ(reduce<int>(threads.size(), note, {.min_size = 64}), threads.size());
  for (std::size_t i = 0; i < threads.size(); ++i)
    ASSERT_EQ(threads[i], threads[i / 32 * 32] + i % 32) << i;
}

}  // namespace
}  // namespace troupe::gpu::detail
