#pragma once

#include <algorithm>
#include <vector>

#include "actors/evolve/search/samplers/dominance.hpp"
#include "actors/evolve/trials/trial.hpp"

namespace troupe::engines {

/// The feasible trials that no other beats in every objective. Of equal ones, the first stays.
class pareto_front {
 public:
  explicit pareto_front(bool maximize) : maximize_{maximize} {}

  void add(const trial& added) {
    if (added.entry().failed() || added.result->violation != 0 ||
        std::ranges::any_of(members_, [&](const trial& each) { return is_no_worse(each, added); }))
      return;
    std::erase_if(members_, [&](const trial& each) { return is_no_worse(added, each); });
    const auto values = [](const trial& each) -> auto& { return each.result->values; };
    members_.insert(std::ranges::upper_bound(members_, added.result->values, {}, values), added);
  }

  /// In the order of the first objective.
  [[nodiscard]] const std::vector<trial>& members() const { return members_; }

 private:
  [[nodiscard]] bool is_no_worse(const trial& a, const trial& b) const {
    return maximize_ ? search::is_no_worse(b.result->values, a.result->values)
                     : search::is_no_worse(a.result->values, b.result->values);
  }

  bool maximize_;
  std::vector<trial> members_;
};

}  // namespace troupe::engines
