// The steps of gpu/check, one for each run.

#include <cstdio>
#include <exception>
#include <string_view>

#include "gpu/checker/comparison.hpp"
#include "gpu/checker/loops.hpp"
#include "gpu/checker/search_comparison.hpp"
#include "gpu/checker/timing.hpp"

namespace troupe::checker {
namespace {

bool compare(const char* what, std::size_t memory_limit, const std::vector<case_size>& sizes,
             std::size_t cases_per_size, bool host_only = false) {
  const auto device = troupe_cuda_backend()->open(0, memory_limit);
  const auto differing = compare_sample(*device, sizes, cases_per_size, host_only);
  for (const std::string& name : differing)
    std::printf("DIFFERS: %s\n", name.c_str());
  std::printf("%s: %zu of %zu cases differ\n", what, differing.size(),
              sizes.size() * cases_per_size);
  return differing.empty();
}

bool compare_searches(const std::vector<search_case>& cases) {
  const auto device = troupe_cuda_backend()->open(0, 0);
  std::size_t differing = 0;
  for (const search_case& test : cases) {
    if (const std::string what = search_difference(*device, test); !what.empty()) {
      std::printf("DIFFERS: %s, in %zu-D with %zu individuals\n", what.c_str(), test.dimensions,
                  test.population);
      ++differing;
    }
  }
  std::printf("searches: %zu of %zu cases differ\n", differing, cases.size());
  return differing == 0;
}

bool loops_agree() {
  const std::vector<std::string> differing = compare_loops();
  for (const std::string& name : differing)
    std::printf("DIFFERS: %s\n", name.c_str());
  std::printf("loops: %zu differ\n", differing.size());
  return differing.empty();
}

bool compare_sample_of_all() {
  bool same = compare("edges between algorithms", 0, edge_sizes(), 8);
  same &= loops_agree();
  return compare_searches({{5, 40, 300, true}, {130, 70, 300}, {2, 2100, 6000, true}}) && same;
}

bool time_all() {
  const bool met = time_beside_cub(*troupe_cuda_backend()->open(0, 0));
  return time_search(*troupe_cuda_backend()->open(0, 0), 100, 100'000) && met;
}

bool compare_all() {
  std::vector<case_size> short_rows;
  for (std::size_t length = 0; length <= 1025; ++length)
    short_rows.push_back({1 + length % 5, length, length / (1 + length % 7)});
  const std::vector<case_size> large{{1, 3'000'001, 100}, {2, 1'100'000, 5000}, {4000, 256, 8},
                                     {300, 5000, 256},    {60, 30'000, 1000},   {500, 3000, 3000}};
  bool same = compare("every length to 1,025", 0, short_rows, 56);
  same &= compare("edges between algorithms", 0, edge_sizes(), 56);
  same &= compare("large", 0, large, 56);
  same &= compare("large, in 4 MiB of device memory", 4 << 20, large, 8, true);
  same &= compare_searches({{1, 4, 40},
                            {5, 40, 300, true},
                            {130, 70, 300},
                            {300, 2049, 9000, true},
                            {10, 70'000, 300'000, true},
                            {100, 100'000, 400'000}});
  return same;
}

enum status : int { passed = 0, wrong = 1, too_slow = 4 };

status run(std::string_view step) {
  if (step == "device") {
    const gpu_description gpu = troupe_cuda_backend()->devices().front();
    std::printf("%s, sm_%d, %zu MiB\n", gpu.name.c_str(), gpu.compute_capability, gpu.memory >> 20);
    return passed;
  }
  if (step == "compare")
    return compare_all() ? passed : wrong;
  if (step == "sample")
    return compare_sample_of_all() ? passed : wrong;
  if (step == "time")
    return time_all() ? passed : too_slow;
  std::fputs("usage: gpu_check device|compare|sample|time\n", stderr);
  return wrong;
}

}  // namespace
}  // namespace troupe::checker

int main(int count, char** arguments) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // A step that runs out of time keeps what it has said.
  try {
    return troupe::checker::run(count == 2 ? arguments[1] : "");
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return troupe::checker::wrong;
  }
}
