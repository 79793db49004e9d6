// Recursive tasks on ranks of which two may die. It prints what `troupe --json` would.

#include <chrono>
#include <fstream>
#include <iostream>

#include "tests/survive/tree_sum.hpp"

int main() {
  troupe::runtime host{{.threads = 1, .survive = 2}};
  troupe::task_scheduler scheduler{host};
  const auto start = std::chrono::steady_clock::now();
  std::uint64_t sum = 0;
  if (host.rank() == 0) {
    std::ofstream{"started"}.close();
    sum = scheduler.submit(troupe::test::tree_sum(0, 3000, {})).get();
  }
  scheduler.finish();
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  if (host.rank() == 0) {
    std::cout << R"({"sum":)" << sum << R"(,"seconds":)" << seconds.count() << R"(,"lost_ranks":)"
              << host.lost_ranks().size() << "}\n";
  }
}
