#pragma once

// Which elements should move. The first rank sees only each rank's load, and says how much should
// go where. Each overloaded rank then picks among its own elements.

#include <span>
#include <vector>

#include "cluster/arrays/layout.hpp"

namespace troupe::arrays {

struct transfer {
  int from = 0;
  int to = 0;
  double amount = 0;
  double receiver_load = 0;  ///< With what earlier transfers are meant to bring it.

  void serialize(auto& archive) { archive(from, to, amount, receiver_load); }
};

struct transfer_plan {
  double mean = 0;
  std::vector<transfer> transfers;

  void serialize(auto& archive) { archive(mean, transfers); }
};

struct element_load {
  std::uint64_t number = 0;
  double seconds = 0;
};

struct element_move {
  element_load element;
  int to = 0;
};

/// The load of the busiest rank over the mean.
double imbalance(std::span<const double> loads);

/// It has no transfers if the loads are nearly even. Ranks give to those near them in number.
transfer_plan plan_transfers(std::span<const double> loads);

/// Heavy elements go first, so that few move. Among those of like weight, it takes the ones that
/// leave the fewest neighbours behind.
std::vector<element_move> choose_moves(const layout& where, int rank,
                                       std::span<const element_load> own,
                                       const transfer_plan& plan);

}  // namespace troupe::arrays
