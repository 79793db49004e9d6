#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <troupe/evolution_phases.hpp>

// One small problem, as phases and as plain serial loops.

namespace troupe::test {

struct creature {
  std::uint32_t cost = 0;
  std::uint32_t tag = 0;  // Tells equals apart, so that a different order of ties shows.

  bool operator<(const creature& other) const { return cost < other.cost; }
  bool operator==(const creature&) const = default;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(cost, tag);
  }
};

inline void mutate(creature& one, random_stream& random) {
  one.cost = one.cost + 3 - random() % 7;
  one.tag = random();
}

inline std::vector<creature> founders(std::uint32_t count) {
  std::vector<creature> all(count);
  for (std::uint32_t i = 0; i < count; ++i)
    all[i] = {1000 + i % 5, i};
  return all;
}

inline constexpr std::size_t litter = 75;
inline constexpr std::uint64_t lifetime = 6;

inline evolution_phases<creature> breeding(evolution_map<creature> map = mutate) {
  return {.terminate = after_generations(lifetime),
          .select = tournaments(litter, 2),
          .evolve = std::move(map),
          .filter = keep_best()};
}

inline std::vector<creature> bred_serially(std::vector<creature> parents, std::uint64_t seed,
                                           std::uint64_t generations = lifetime) {
  for (std::uint64_t generation = 0; generation < generations; ++generation) {
    std::vector<creature> all;
    const auto insert = [&](const creature& one) {
      all.insert(std::upper_bound(all.begin(), all.end(), one), one);
    };
    for (std::size_t i = 0; i < litter; ++i) {
      random_stream choosing{{seed, generation, 1}, i};
      const creature first = parents[choosing.below(parents.size())];
      creature child = std::min(first, parents[choosing.below(parents.size())]);
      random_stream changing{{seed, generation, 2}, i};
      mutate(child, changing);
      insert(child);
    }
    std::ranges::for_each(parents, insert);
    all.resize(parents.size());
    parents = all;
  }
  return parents;
}

}  // namespace troupe::test
