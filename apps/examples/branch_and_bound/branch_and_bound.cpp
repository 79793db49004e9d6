// Packs a knapsack by branch and bound. The ranks steal branches from each other, and share the
// best value so far, so that each can skip what cannot beat it.

#include <algorithm>
#include <cstdio>
#include <random>
#include <vector>

#include <troupe/shared_bound.hpp>
#include <troupe/tasks.hpp>

struct item {
  int weight = 0;
  int value = 0;
};

/// The same on every rank, and those with most value for their weight first.
const std::vector<item> items = [] {
  std::minstd_rand random{7};
  std::vector<item> all(40);
  for (item& each : all) {
    each.weight = 100 + static_cast<int>(random() % 900);
    each.value = each.weight + 100 + static_cast<int>(random() % 20);
  }
  std::ranges::stable_sort(all,
                           [](item a, item b) { return a.value * b.weight > b.value * a.weight; });
  return all;
}();

constexpr int capacity = 10'000;
constexpr std::size_t depth_of_tasks = 10;

/// The value if the rest of the room could be filled with parts of items.
int upper_bound(std::size_t next, int room, int value) {
  for (; next < items.size() && items[next].weight <= room; ++next) {
    room -= items[next].weight;
    value += items[next].value;
  }
  return next == items.size() ? value : value + room * items[next].value / items[next].weight;
}

int main() {
  troupe::runtime runtime;
  troupe::shared_max<int> best{runtime, "best value", 0};

  const troupe::task_type<void(std::size_t, int, int)> branch{
      "branch", [&](troupe::task_context& context, std::size_t first, int free, int packed) {
        const auto search = [&](const auto& deeper, std::size_t next, int room, int value) -> void {
          best.improve(value);
          if (next == items.size() || upper_bound(next, room, value) <= best.get())
            return;
          if (items[next].weight <= room)
            deeper(deeper, next + 1, room - items[next].weight, value + items[next].value);
          if (next < depth_of_tasks)
            context.spawn_detached(branch(next + 1, room, value));
          else
            deeper(deeper, next + 1, room, value);
        };
        search(search, first, free, packed);
      }};

  troupe::task_scheduler scheduler{runtime};
  if (runtime.rank() == 0)
    scheduler.submit_detached(branch(0, capacity, 0));
  scheduler.finish();
  if (runtime.rank() == 0)
    std::printf("The best knapsack is worth %d\n", best.get());
}
