#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "actors/job/report/exhibit.hpp"

namespace troupe::report {

/// The page cuts the job's time into this many parts.
inline constexpr std::size_t time_columns = 120;

/// What a rank tells rank 0, besides its events.
struct rank_summary {
  unsigned threads = 0;
  std::vector<double> busy;  ///< For each column, the mean number of threads at work.
  std::map<int, base::trace::dealings> peers;
  std::vector<base::trace::curve> curves;
  std::uint64_t tasks = 0;
  std::uint64_t dropped = 0;
  std::vector<exhibit> exhibits{};

  void serialize(auto& archive) { archive(threads, busy, peers, curves, tasks, dropped, exhibits); }
};

/// The summaries of all ranks, with neighbours in at most 32 groups. So neither rank 0's memory nor
/// the page grows with the number of ranks.
class digest {
 public:
  struct group {
    std::string name;  ///< Such as `3` or `32–63`.
    double threads = 0;
    std::vector<double> used;                  ///< Threads for each column, at most all of them.
    std::vector<base::trace::dealings> peers;  ///< For each group.
  };

  explicit digest(int ranks);

  /// If several ranks have the same curve, the one that is added first stands.
  void add(int rank, const rank_summary& summary);

  int ranks_per_group;
  std::vector<group> groups;
  base::trace::dealings total;
  std::vector<base::trace::curve> curves;
  std::uint64_t tasks = 0;
  std::uint64_t dropped = 0;
  std::vector<exhibit> exhibits;
};

}  // namespace troupe::report
