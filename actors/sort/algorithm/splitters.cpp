#include "actors/sort/algorithm/splitters.hpp"

#include <algorithm>

namespace troupe::sort {

namespace {

/// More would save rounds, and cost bytes.
constexpr std::uint64_t probes_per_splitter = 5;

}  // namespace

void append_ordered(std::string& key, std::uint64_t number, int bytes) {
  for (int shift = 8 * (bytes - 1); shift >= 0; shift -= 8)
    key += static_cast<char>(number >> shift);
}

splitter_search::splitter_search(std::function<std::string(std::uint64_t)> key_at,
                                 std::uint64_t size, std::uint64_t total, std::size_t part,
                                 std::size_t parts)
    : key_at_{std::move(key_at)},
      end_{.rank = total, .place = size},
      part_{static_cast<std::uint32_t>(part)},
      tolerance_{total / parts / 50},
      random_{part} {
  for (std::size_t share = 1; share < parts; ++share)
    splitters_.push_back({total / parts * share + total % parts * share / parts, {}, end_});
}

bool splitter_search::is_over() const {
  return std::ranges::all_of(splitters_, [this](auto& each) { return each.miss() <= tolerance_; });
}

std::vector<sample> splitter_search::draw_probes() {
  std::vector<sample> drawn;
  for (auto first = splitters_.begin(); first != splitters_.end();) {
    const border& low = first->low;
    const border& high = first->high;
    std::uint64_t wanted = 0;
    for (; first != splitters_.end() && first->low.rank == low.rank; ++first)
      wanted += first->miss() > tolerance_ ? probes_per_splitter : 0;
    if (wanted == 0)
      continue;
    const std::uint64_t stride = std::max<std::uint64_t>(1, (high.rank - low.rank) / wanted);
    for (std::uint64_t at = low.place + random_() % stride; at < high.place; at += stride)
      drawn.push_back({key_at_(at), part_, at});
  }
  return drawn;
}

std::vector<std::uint64_t> splitter_search::count_before(std::vector<sample> probes) {
  std::ranges::sort(probes);
  probes_.clear();
  std::vector<std::uint64_t> counts;
  std::uint64_t low = 0;
  for (sample& probe : probes) {
    const auto is_before = [&](std::uint64_t at) { return sample{key_at_(at), part_, at} < probe; };
    // The probes are many, so the next place is near.
    std::uint64_t reach = 1;
    for (; low + reach <= end_.place && is_before(low + reach - 1); reach *= 4)
      low += reach;
    low += count_leading(std::min(reach, end_.place - low),
                         [&](std::uint64_t at) { return is_before(low + at); });
    counts.push_back(low);
    probes_.push_back({std::move(probe), 0, low});
  }
  return counts;
}

void splitter_search::narrow(std::span<const std::uint64_t> ranks) {
  for (std::size_t at = 0; at < ranks.size(); ++at)
    probes_[at].rank = ranks[at];
  for (splitter& each : splitters_) {
    const auto above = std::ranges::upper_bound(probes_, each.aim, {}, &border::rank);
    if (above != probes_.end() && above->rank < each.high.rank)
      each.high = *above;
    if (above != probes_.begin() && above[-1].rank > each.low.rank)
      each.low = above[-1];
  }
  probes_ = {};
}

std::vector<splitter_search::border> splitter_search::borders() const {
  std::vector<border> all(1);
  for (const splitter& each : splitters_)
    all.push_back(each.prefers_low() ? each.low : each.high);
  all.push_back(end_);
  return all;
}

}  // namespace troupe::sort
