#pragma once

#include <cstdint>
#include <limits>
#include <unordered_set>
#include <vector>

#include "actors/evolve/search/state_reader.hpp"
#include "actors/evolve/search/strategies/genome.hpp"
#include "base/files/envelope.hpp"

namespace troupe::search {

/// Remembers the points of a space with integers or choices, so that none is evaluated twice.
class visited_points {
 public:
  /// Searches that could visit more points than this keep no record.
  static constexpr std::uint64_t most = 1'000'000;
  static constexpr std::uint64_t endless = std::numeric_limits<std::uint64_t>::max();

  visited_points(const genome& genes, std::uint64_t budget) : genes_{genes}, point_(genes.size()) {
    double points = 1;
    for (std::size_t j = 0; j < genes.size(); ++j)
      points *= genes.whole(j) ? genes.width(j) : HUGE_VAL;
    active_ = genes.count_whole() > 0 && (budget <= most || points <= most);
    if (active_ && points < 1e15)
      total_ = static_cast<std::uint64_t>(points);
  }

  /// Points not yet visited, or `endless` if they cannot run out.
  [[nodiscard]] std::uint64_t left() const {
    return total_ == endless ? endless : total_ - order_.size();
  }
  [[nodiscard]] bool active() const { return active_; }

  /// Records a point. Returns false if it was known.
  bool visit(const double* genes) {
    genes_.decode(genes, point_.data());
    const std::uint64_t hash = base::checksum(std::as_bytes(std::span{point_}));
    if (!known_.insert(hash).second)
      return false;
    order_.push_back(hash);
    return true;
  }

  /// Records a point, after moving it to a new one if it was known, nearby if possible.
  void visit_new(double* genes, island_stream& random) {
    constexpr int longest_walk = 32;
    for (int step = 0; step < longest_walk; ++step) {
      if (visit(genes))
        return;
      const std::size_t j = random.below(genes_.size());
      genes[j] = genes_.mutate(j, genes[j], random);
    }
    // The space is nearly used up, so a walk would take too long to find the rest.
    while (!visit(genes) && total_ != endless && cursor_ < total_) {
      std::uint64_t digits = cursor_++;
      for (std::size_t j = 0; j < genes_.size(); ++j) {
        const auto base = static_cast<std::uint64_t>(genes_.width(j));
        genes[j] = genes_.low()[j] + 0.5 + static_cast<double>(digits % base);
        digits /= base;
      }
    }
  }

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
