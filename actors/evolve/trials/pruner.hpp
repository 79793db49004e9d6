#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <vector>

#include <troupe/candidate.hpp>

namespace troupe::engines {

/// Successive halving. The rungs are steps 1, 2, 4, 8 and so on, and a trial passes one only if its
/// score is among the best that the latest trials had there. Older ones would let most trials pass,
/// since the search improves.
///
/// A trial takes the cutoffs along when it starts. So it needs no message to be stopped, and its
/// fate does not depend on the trials that run beside it.
class pruner {
 public:
  void add(const detail::trial_progress& past) {
    rungs_.resize(std::max(rungs_.size(), past.scores.size()));
    for (std::size_t rung = 0; rung < past.scores.size(); ++rung) {
      rungs_[rung].push_back(past.scores[rung]);
      if (rungs_[rung].size() > remembered)
        rungs_[rung].pop_front();
    }
    longest_ = std::max(longest_, past.steps);
  }

  [[nodiscard]] std::vector<double> cutoffs() const {
    std::vector<double> found;
    // To stop at the last step would save nothing, and the very first of many steps say little.
    for (std::uint64_t step = 1; step < longest_ && found.size() < rungs_.size(); step *= 2) {
      std::deque<double> scores = rungs_[found.size()];
      std::ranges::sort(scores);
      const bool tells = step >= longest_ / earliest_share && scores.size() >= reduction;
      found.push_back(tells ? scores[(scores.size() - 1) / reduction] : HUGE_VAL);
    }
    return found;
  }

 private:
  static constexpr std::size_t reduction = 3;  // One in so many passes a rung.
  static constexpr std::size_t remembered = 12;
  static constexpr std::uint64_t earliest_share = 64;

  std::vector<std::deque<double>> rungs_;
  std::uint64_t longest_ = 0;
};

}  // namespace troupe::engines
