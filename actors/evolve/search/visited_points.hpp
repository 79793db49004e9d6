#pragma once

#include <cstdint>
#include <limits>
#include <unordered_set>
#include <vector>

#include "actors/evolve/search/state_reader.hpp"
#include "actors/evolve/search/strategies/genome.hpp"

namespace troupe::search {

/// Remembers the points of a space with integers or choices, so that none is evaluated twice.
class visited_points {
 public:
  /// Searches that could visit more points than this keep no record.
  static constexpr std::uint64_t most = 1'000'000;
  static constexpr std::uint64_t endless = std::numeric_limits<std::uint64_t>::max();

  visited_points(const genome& genes, std::uint64_t budget);

  /// Points not yet visited, or `endless` if they cannot run out.
  [[nodiscard]] std::uint64_t left() const {
    return total_ == endless ? endless : total_ - order_.size();
  }
  [[nodiscard]] bool active() const { return active_; }

  /// Records a point. Returns false if it was known.
  bool visit(const double* genes);

  /// Records a point, after moving it to a new one if it was known, nearby if possible.
  void visit_new(double* genes, island_stream& random);

  void save(auto& archive) const { archive(order_, cursor_); }

  void load(state_reader& archive) {
    archive(order_, cursor_);
    require_sound(order_.size() <= total_);
    known_ = {order_.begin(), order_.end()};
  }

 private:
  const genome& genes_;
  std::uint64_t total_ = endless;
  bool active_ = false;
  std::vector<std::uint64_t> order_;  // The hashes again, because a set has no lasting order.
  std::unordered_set<std::uint64_t> known_;
  std::uint64_t cursor_ = 0;  // In a count through the whole space, all before it are visited.
  std::vector<double> point_;
};

}  // namespace troupe::search
