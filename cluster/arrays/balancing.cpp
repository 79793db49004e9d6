#include "cluster/arrays/balancing.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <set>
#include <unordered_map>

namespace troupe::arrays {

namespace {

/// Measurements scatter, so an imbalance below the first is left alone, and a transfer is complete
/// when less than the second share of the mean is missing.
constexpr double tolerated = 1.05;
constexpr double precision = 0.01;

/// A rank's elements, in the order in which it would give them away.
class candidates {
 public:
  candidates(const layout& where, std::span<const element_load> own, bool highest_first)
      : where_{where} {
    double heaviest = 0;
    for (const element_load& each : own) {
      heaviest = std::max(heaviest, each.seconds);
      staying_[each.number] = {.element = each};
    }
    for (auto& [number, each] : staying_) {
      for (const std::uint64_t neighbour : where.neighbours_of(number))
        each.ties += staying_.contains(neighbour) ? 1 : -1;
      each.position = highest_first ? ~number : number;
      if (each.element.seconds > 0) {
        each.weight_class = std::ilogb(heaviest / each.element.seconds);
        order_.insert(each);
      }
    }
  }

  /// Takes the first element that is lighter than `limit`, trying one of each class.
  std::optional<element_load> take(double limit) {
    auto at = order_.begin();
    while (at != order_.end() && at->element.seconds >= limit)
      at = order_.lower_bound({at->weight_class + 1, std::numeric_limits<int>::min()});
    if (at == order_.end())
      return std::nullopt;
    const element_load taken = order_.extract(at).value().element;
    staying_.erase(taken.number);
    for (const std::uint64_t neighbour : where_.neighbours_of(taken.number)) {
      const auto found = staying_.find(neighbour);
      if (found != staying_.end() && order_.erase(found->second) > 0) {
        found->second.ties -= 2;
        order_.insert(found->second);
      }
    }
    return taken;
  }

 private:
  struct candidate {
    int weight_class = 0;  // Each is half as heavy as the one before.
    int ties = 0;          // Its neighbours on this rank, less those elsewhere.
    std::uint64_t position = 0;
    element_load element{};

    bool operator<(const candidate& other) const {
      return std::tie(weight_class, ties, position) <
             std::tie(other.weight_class, other.ties, other.position);
    }
  };

  const layout& where_;
  std::unordered_map<std::uint64_t, candidate> staying_;
  std::set<candidate> order_;
};

double mean_of(std::span<const double> loads) {
  return std::reduce(loads.begin(), loads.end()) / static_cast<double>(loads.size());
}

}  // namespace

double imbalance(std::span<const double> loads) {
  const double mean = mean_of(loads);
  return mean > 0 ? std::ranges::max(loads) / mean : 1;
}

transfer_plan plan_transfers(std::span<const double> loads) {
  transfer_plan plan{mean_of(loads), {}};
  if (imbalance(loads) <= tolerated)
    return plan;
  std::vector<double> now(loads.begin(), loads.end());
  for (std::size_t from = 0, to = 0; from < now.size() && to < now.size();) {
    const double surplus = now[from] - plan.mean;
    const double room = plan.mean - now[to];
    if (surplus <= plan.mean * precision) {
      ++from;
    } else if (room <= 0) {
      ++to;
    } else {
      const double amount = std::min(surplus, room);
      plan.transfers.push_back({static_cast<int>(from), static_cast<int>(to), amount, now[to]});
      now[from] -= amount;
      now[to] = amount == room ? plan.mean : now[to] + amount;
    }
  }
  return plan;
}

std::vector<element_move> choose_moves(const layout& where, int rank,
                                       std::span<const element_load> own,
                                       const transfer_plan& plan) {
  std::vector<transfer> outgoing;
  std::ranges::copy_if(plan.transfers, std::back_inserter(outgoing),
                       [&](const transfer& each) { return each.from == rank; });
  if (outgoing.empty())
    return {};
  candidates next{where, own, outgoing.front().to > rank};
  double load = 0;
  for (const element_load& each : own)
    load += each.seconds;
  const double slack = plan.mean * precision;
  std::vector<element_move> moves;
  const auto give = [&](transfer& to, double limit) {
    const std::optional<element_load> taken = next.take(limit);
    if (taken) {
      moves.push_back({*taken, to.to});
      load -= taken->seconds;
      to.amount -= taken->seconds;
      to.receiver_load += taken->seconds;
    }
    return taken.has_value();
  };
  for (transfer& each : outgoing) {
    for (bool gave = true; gave && each.amount > slack;)
      gave = give(each, each.amount + slack);
  }
  // What is left is too heavy for any rank's room, but may still do less harm there than here.
  for (transfer& each : outgoing) {
    if (load > plan.mean * tolerated)
      give(each, load - each.receiver_load - slack);
  }
  return moves;
}

}  // namespace troupe::arrays
