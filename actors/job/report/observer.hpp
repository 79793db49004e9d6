#pragma once

#include <functional>
#include <optional>

#include <troupe/atomic_file.hpp>
#include <troupe/runtime.hpp>

#include "actors/job/plan/plan.hpp"
#include "base/trace/trace.hpp"

namespace troupe::report {

/// Records one rank's side of a run, and writes the job's `trace` and `report` on rank 0.
class observer {
 public:
  /// Collective. Hands rank 0 the part of each rank in turn, so that it need not hold them all.
  using relay = std::function<void(std::string own_part,
                                   const std::function<void(int rank, std::string_view)>& take)>;

  /// Collective. Opens the files, so that a bad path shows before the work, and starts to record.
  observer(runtime& host, const job& wanted, const std::vector<jobs::planned_actor>& plan);

  /// Collective. Stops recording, and writes the files.
  void finish(const job_result& result, const std::optional<failure>& problem,
              std::vector<exhibit> exhibits, const relay& collect);

 private:
  /// One moment by this rank's clock and by rank 0's.
  struct moment {
    base::trace::nanoseconds own = 0;
    base::trace::nanoseconds first = 0;
  };

  moment compare_clocks();
  std::string own_part(const base::trace::rank_log& log, const moment& end,
                       std::vector<exhibit> exhibits) const;

  runtime& host_;
  const job& wanted_;
  const std::vector<jobs::planned_actor>& plan_;
  std::optional<atomic_file> timeline_;
  std::optional<atomic_file> page_;
  moment start_;
  std::optional<base::trace::recording> recording_;
};

}  // namespace troupe::report
