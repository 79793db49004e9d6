#include "actors/sort/algorithm/splitters.hpp"

#include <algorithm>

namespace troupe::sort {

namespace {

/// A splitter misses its aim by at most one sample's weight from each part, which makes 1/64 of
/// the mean share, and by one more sample's weight on the other side.
constexpr std::uint64_t samples_for_each_part = 64;

/// How many items of the sorted part come before `splitter`, given that `low` do.
std::uint64_t count_before(const dataset& data, std::uint64_t part, const sample& splitter,
                           std::uint64_t low, std::uint64_t high) {
  if (splitter.part == part)
    return splitter.place;
  while (low < high) {
    const std::uint64_t middle = low + (high - low) / 2;
    if (sample{data.key_at(middle), part, middle} < splitter)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

}  // namespace

void append_ordered(std::string& key, std::uint64_t number) {
  for (int shift = 56; shift >= 0; shift -= 8)
    key += static_cast<char>(number >> shift);
}

std::vector<sample> take_samples(const dataset& data, std::uint64_t size, const assignment& work) {
  const std::uint64_t count = std::min(size, samples_for_each_part * work.parts);
  std::vector<sample> samples;
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::uint64_t place = i * size / count;
    samples.push_back({data.key_at(place), work.part, place, (i + 1) * size / count - place});
  }
  return samples;
}

std::vector<sample> choose_splitters(const std::vector<std::vector<sample>>& by_part) {
  std::vector<const sample*> all;
  std::uint64_t total = 0;
  for (const std::vector<sample>& samples : by_part) {
    for (const sample& each : samples) {
      all.push_back(&each);
      total += each.weight;
    }
  }
  std::ranges::sort(all, [](const sample* a, const sample* b) { return *a < *b; });
  const std::size_t parts = by_part.size();
  std::vector<sample> splitters;
  std::uint64_t before = 0;
  for (const sample* each : all) {
    while (splitters.size() + 1 < parts && before * parts >= (splitters.size() + 1) * total)
      splitters.push_back(*each);
    before += each->weight;
  }
  return splitters;
}

std::vector<payload> cut(dataset& data, std::uint64_t size, const std::vector<sample>& splitters,
                         const assignment& work) {
  std::vector<std::uint64_t> cuts{0};
  for (const sample& splitter : splitters)
    cuts.push_back(count_before(data, work.part, splitter, cuts.back(), size));
  cuts.resize(work.parts + 1, size);
  std::vector<payload> runs;
  for (std::size_t to = 0; to < work.parts; ++to) {
    runs.push_back(data.pack(cuts[to], cuts[to + 1]));
    runs.back().count = cuts[to + 1] - cuts[to];
  }
  return runs;
}

}  // namespace troupe::sort
