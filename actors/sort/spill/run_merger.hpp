#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "actors/sort/algorithm/progress_meter.hpp"
#include "actors/sort/spill/stored_runs.hpp"

namespace troupe::sort {

/// Reads stored runs in batches, each of which comes wholly before the next in the merged order.
/// So the dataset can merge a batch in memory, on all threads. The arguments must outlive it.
class run_merger {
 public:
  run_merger(pool& threads, const spill_file& file, const dataset& data,
             std::span<const stored_run> runs, std::uint64_t batch_cost)
      : threads_{&threads},
        file_{&file},
        data_{&data},
        runs_{runs},
        batch_cost_{batch_cost},
        order_{blocks_in_order(runs)} {}

  [[nodiscard]] bool is_finished() const { return next_ == order_.size(); }
  [[nodiscard]] double done() const { return share_of(next_, order_.size()); }

  /// The runs for `dataset::merge`. There is at least one item.
  payloads next_batch();

 private:
  [[nodiscard]] std::span<const block_place> next_blocks() const;

  pool* threads_;
  const spill_file* file_;
  const dataset* data_;
  std::span<const stored_run> runs_;
  std::uint64_t batch_cost_;
  std::vector<block_place> order_;
  std::size_t next_ = 0;
  std::map<block_place, payload> open_;  // Between batches, the rest of one block for each run.
};

}  // namespace troupe::sort
