#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "cluster/runtime/simulation.hpp"
#include "tests/cluster/fixture.hpp"

namespace troupe::test {

/// Ranks of this process that a test can kill.
class mortal_ranks {
 public:
  mortal_ranks(int ranks, unsigned survive, std::uint64_t seed = 1)
      : options{.threads = 1, .slow_handler = 60s, .survive = survive},
        network_{ranks, 500us, seed, &kill_} {}

  /// Any thread of the program may call this. The victim's threads go on, but reach nobody.
  void kill(int rank) {
    const std::lock_guard lock{mutex_};
    dead_.insert(rank);
    kill_(rank);
  }

  bool is_dead(int rank) {
    const std::lock_guard lock{mutex_};
    return dead_.contains(rank);
  }

  /// Returns the distinct errors of the living ranks, with "" for one that had none.
  std::set<std::string> run(const std::function<void(runtime&)>& program) {
    std::vector<std::string> errors(network_.ranks);
    cluster::run_in_process(network_, options, [&](runtime& host) {
      try {
        program(host);
      } catch (const error& problem) {
        errors[host.rank()] = problem.what();
      }
    });
    std::set<std::string> found;
    for (int rank = 0; rank < network_.ranks; ++rank) {
      if (!is_dead(rank))
        found.insert(errors[rank]);
    }
    return found;
  }

  runtime_options options;

 private:
  std::function<void(int)> kill_;
  cluster::in_process_network network_;
  std::mutex mutex_;
  std::set<int> dead_;
};

inline auto all_succeed() {
  return testing::ElementsAre("");
}

inline auto all_fail_with(const std::string& pattern) {
  return testing::ElementsAre(testing::ContainsRegex(pattern));
}

}  // namespace troupe::test
