// One measurement of the benchmark of arrays; arrays.py runs them in turn.
#include <cstdlib>
#include <functional>
#include <map>
#include <string_view>

#include <fmt/core.h>

#include "apps/bench/arrays/cases.hpp"

int main(int count, char** arguments) {
  using namespace troupe::bench;
  const std::map<std::string_view, std::function<measurement()>> cases{
      {"histogram_mpi", histogram_with_mpi},
      {"histogram", histogram_with_troupe},
      {"stencil_mpi", stencil_with_mpi},
      {"stencil", stencil_with_troupe},
      {"unbalanced", [] { return uneven_stencil(false); }},
      {"rebalanced", [] { return uneven_stencil(true); }},
      {"quarter_million", [] { return make_elements(250'000); }},
      {"million", [] { return make_elements(1'000'000); }}};
  if (count != 2 || !cases.contains(arguments[1])) {
    fmt::print(stderr, "usage: bench_arrays CASE\n");
    return 2;
  }
  const measurement found = cases.at(arguments[1])();
  const char* rank = std::getenv("OMPI_COMM_WORLD_RANK");
  if (rank == nullptr || std::string_view{rank} == "0")
    fmt::print("{} {}\n", found.seconds, found.check);
}
