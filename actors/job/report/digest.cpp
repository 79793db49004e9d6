#include "actors/job/report/digest.hpp"

#include <algorithm>

namespace troupe::report {

namespace {

constexpr int most_groups = 32;

}  // namespace

digest::digest(int ranks) : ranks_per_group{(ranks + most_groups - 1) / most_groups} {
  for (int first = 0; first < ranks; first += ranks_per_group) {
    const int last = std::min(first + ranks_per_group, ranks) - 1;
    groups.push_back({std::to_string(first) + (last > first ? "–" + std::to_string(last) : "")});
  }
  for (group& each : groups) {
    each.used.resize(time_columns);
    each.peers.resize(groups.size());
  }
}

void digest::add(int rank, const rank_summary& summary) {
  group& own = groups.at(rank / ranks_per_group);
  own.threads += summary.threads;
  // Handlers have threads of their own, so together with a full pool they exceed its size.
  for (std::size_t column = 0; column < time_columns; ++column)
    own.used[column] += std::min<double>(summary.busy.at(column), summary.threads);
  for (const auto& [peer, dealt] : summary.peers) {
    own.peers.at(peer / ranks_per_group) += dealt;
    total += dealt;
  }
  for (const base::trace::curve& curve : summary.curves) {
    const auto is_same = [&](const base::trace::curve& other) {
      return other.actor == curve.actor && other.x_name == curve.x_name &&
             other.y_name == curve.y_name;
    };
    if (std::ranges::none_of(curves, is_same))
      curves.push_back(curve);
  }
  tasks += summary.tasks;
  dropped += summary.dropped;
  exhibits.insert(exhibits.end(), summary.exhibits.begin(), summary.exhibits.end());
}

}  // namespace troupe::report
