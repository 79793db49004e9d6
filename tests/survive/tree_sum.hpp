#pragma once

#include <chrono>
#include <cstdint>
#include <thread>
#include <vector>

#include <troupe/tasks.hpp>

namespace troupe::test {

/// The sum of the squares in a range, in an uneven tree of tasks. Some carry a large argument.
inline const task_type<std::uint64_t(int, int, std::vector<char>)> tree_sum{
    "tree_sum",
    [](task_context& context, int from, int to, const std::vector<char>&) -> std::uint64_t {
      if (to - from == 1) {
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
        return static_cast<std::uint64_t>(from) * from;
      }
      const int cut = from + 1 + (to - from - 1) / 3;
      const auto low =
          context.spawn(tree_sum(from, cut, std::vector<char>(from % 7 == 0 ? 200'000 : 0)));
      const auto high = context.spawn(tree_sum(cut, to, {}));
      return high.get() + low.get();
    }};

}  // namespace troupe::test
