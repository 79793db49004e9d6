// Counts how many steps the Collatz sequence of each number takes. The ranks share out the numbers,
// and each bin of the histogram lives on one rank.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <map>

#include <troupe/aggregator.hpp>

constexpr std::uint64_t numbers = 100'000;

int steps_to_one(std::uint64_t number) {
  int steps = 0;
  for (; number != 1; ++steps)
    number = number % 2 == 0 ? number / 2 : 3 * number + 1;
  return steps;
}

int main() {
  troupe::runtime runtime;
  std::map<int, int> bins;
  const troupe::update_receivers<int> owners{runtime, [&](int steps) { ++bins[steps]; }};
  runtime.run([&](caf::blocking_actor*) {
    troupe::aggregator<int> updates{owners};
    for (std::uint64_t number = 1 + runtime.rank(); number <= numbers; number += runtime.size()) {
      const int steps = steps_to_one(number);
      updates.push(steps % runtime.size(), steps);
    }
  });

  std::map<int, int> all;
  for (std::map<int, int>& theirs : runtime.all_gather(bins))
    all.merge(theirs);
  const auto fullest = std::ranges::max_element(all, {}, &std::pair<const int, int>::second);
  if (runtime.rank() == 0) {
    std::printf("%zu bins; the fullest has %d numbers of %d steps\n", all.size(), fullest->second,
                fullest->first);
  }
}
