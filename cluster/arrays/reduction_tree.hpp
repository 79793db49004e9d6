#pragma once

#include <map>
#include <tuple>

#include "base/core/messages.hpp"
#include "cluster/arrays/layout.hpp"
#include "cluster/arrays/protocol.hpp"

namespace troupe::arrays {

/// One rank's nodes of the binary tree over an array's elements. Each node is on the home rank of
/// its first element, so the order of combining depends on neither placement nor moves.
class reduction_tree {
 public:
  reduction_tree(const layout& where, int rank) : where_{where}, rank_{rank} {}

  /// Combines as far as this rank can. It calls `pass_on(rank, part)` for what belongs elsewhere,
  /// and `finish(whole)` for each result, in the order of the reductions.
  void add(partial_result part, const auto& pass_on, const auto& finish) {
    for (; part.first != 0 || std::uint64_t{1} << part.level < where_.size(); ++part.level) {
      const std::uint64_t width = std::uint64_t{1} << part.level;
      const std::uint64_t first = part.first & ~width;
      if (first + width >= where_.size())
        continue;
      if (const int owner = where_.home_of(first); owner != rank_)
        return pass_on(owner, std::move(part));
      const node key{part.reduction, part.level, first};
      auto sibling = waiting_.extract(key);
      if (!sibling) {
        waiting_.emplace(key, std::move(part));
        return;
      }
      if (part.first != first)
        std::swap(part, sibling.mapped());
      combine(part, sibling.mapped());
    }
    finished_.emplace(part.reduction, std::move(part));
    for (; finished_.contains(next_); ++next_)
      finish(std::move(finished_.extract(next_).mapped()));
  }

  void clear() {
    waiting_.clear();
    finished_.clear();
  }

 private:
  using node = std::tuple<std::uint64_t, unsigned, std::uint64_t>;

  void combine(const partial_result& left, const partial_result& right) const {
    if (left.value.use != right.value.use) {
      base::fail("elements {} and {} gave different types or functions to reduction {}",
                 where_.describe(where_.index_of(left.first)),
                 where_.describe(where_.index_of(right.first)), left.reduction + 1);
    }
    left.value.use->combine(left.value.value.get(), right.value.value.get());
  }

  const layout& where_;
  int rank_;
  std::map<node, partial_result> waiting_;
  std::map<std::uint64_t, partial_result> finished_;
  std::uint64_t next_ = 0;
};

}  // namespace troupe::arrays
