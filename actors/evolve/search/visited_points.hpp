#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <unordered_set>
#include <vector>

#include "actors/evolve/search/state_reader.hpp"
#include "actors/evolve/search/strategies/genome.hpp"
#include "base/files/envelope.hpp"

namespace troupe::search {

/// Remembers points, so that none is evaluated twice.
class visited_points {
 public:
  /// A search remembers no more points than this.
  static constexpr std::uint64_t most = 1'000'000;
  static constexpr std::uint64_t endless = std::numeric_limits<std::uint64_t>::max();

  /// Unless the objective is `costly`, it takes a discrete parameter and a small search.
  visited_points(const genome& genes, std::uint64_t budget, bool costly)
      : genes_{genes}, point_(genes.size()) {
    double points = 1;
    for (std::size_t j = 0; j < genes.size(); ++j) {
      points *= genes.levels(j);
      if (genes.levels(j) > 1)
        free_.push_back(j);
    }
    const bool remembers_all = budget <= most || points <= most;
    active_ = costly || (genes.count_discrete() > 0 && remembers_all);
    if (active_ && remembers_all && points < 1e15)
      total_ = static_cast<std::uint64_t>(points);
  }

  /// Points not yet visited, or `endless` if they cannot run out.
  [[nodiscard]] std::uint64_t left() const {
    return total_ == endless ? endless : total_ - order_.size();
  }
  [[nodiscard]] bool active() const { return active_; }

  /// Records a point, after moving it to a new one if it was known, nearby if possible.
  void visit_new(double* genes, island_stream& random) {
    if (active_)
      move_to_new(genes, random);
    record(genes);
  }

  /// Replaces the genes by those of a point that the user gave.
  void visit_given(std::span<const double> point, double* genes) {
    genes_.encode(point, genes);
    record(genes);
  }

  /// For a point that an earlier run proposed in this place. If the genes lead to it again they
  /// stay, so that the search goes on as that run would have.
  void visit_recorded(std::span<const double> point, double* genes, island_stream& random) {
    move_to_new(genes, random);
    genes_.decode(genes, point_.data());
    if (!std::ranges::equal(point_, point))
      genes_.encode(point, genes);
    record(genes);
  }

  void save(auto& archive) const { archive(order_, cursor_); }

  void load(state_reader& archive) {
    archive(order_, cursor_);
    require_sound(order_.size() <= total_);
    known_ = {order_.begin(), order_.end()};
  }

 private:
  std::uint64_t hash_of(const double* genes) {
    genes_.decode(genes, point_.data());
    return base::checksum(std::as_bytes(std::span{point_}));
  }

  void record(const double* genes) {
    if (!active_ || order_.size() >= most)
      return;
    if (const std::uint64_t hash = hash_of(genes); known_.insert(hash).second)
      order_.push_back(hash);
  }

  void move_to_new(double* genes, island_stream& random) {
    constexpr int longest_walk = 32;
    const auto is_new = [&] { return !known_.contains(hash_of(genes)); };
    for (int step = 0; step < longest_walk && !free_.empty(); ++step) {
      if (is_new())
        return;
      const std::size_t j = free_[random.below(free_.size())];
      genes[j] = genes_.mutate(j, genes[j], random);
    }
    // The space is nearly used up, so a walk would take too long to find the rest.
    while (!is_new() && total_ != endless && cursor_ < total_) {
      std::uint64_t digits = cursor_;
      for (std::size_t j = 0; j < genes_.size(); ++j) {
        const auto base = static_cast<std::uint64_t>(genes_.levels(j));
        genes[j] = genes_.gene_of_level(j, static_cast<double>(digits % base));
        digits /= base;
      }
      cursor_ += is_new() ? 0 : 1;
    }
  }

  const genome& genes_;
  std::uint64_t total_ = endless;
  bool active_ = false;
  std::vector<std::uint64_t> order_;  // The hashes again, because a set has no lasting order.
  std::unordered_set<std::uint64_t> known_;
  std::uint64_t cursor_ = 0;  // In a count through the whole space, all before it are visited.
  std::vector<double> point_;
  std::vector<std::size_t> free_;  // The parameters that are not held fixed.
};

}  // namespace troupe::search
