#pragma once

#include <chrono>
#include <map>
#include <optional>

#include "actors/job/checkpoint/folder.hpp"
#include "actors/job/run/run_state.hpp"

namespace troupe::jobs {

/// One rank's side of a job's checkpoints. The members that do anything are collective.
///
/// A checkpoint has three steps, with all ranks meeting in between. The instances come to rest,
/// each after its sources. They all save. Then they go on, while rank 0 replaces the manifest.
class checkpointer {
 public:
  /// Claims the folder, and gives `run` the state to resume from. Throws `input_error`.
  explicit checkpointer(run_state& run);

  /// Returns false if the job is past the point where it can be saved. If `stopping`, the
  /// instances stay at rest after a checkpoint.
  bool take(const local_instances& actors, bool stopping);

  /// Whether the folder has a checkpoint, of this run or the one that it resumed.
  [[nodiscard]] bool has_checkpoint() const { return serial_ > 0; }

  /// For a job that is complete. When this returns on any rank, the folder is free again.
  void discard();

 private:
  std::optional<manifest> claim_folder();
  void await(const local_instances& actors, const std::function<void(instance_id)>& start);
  manifest save(const local_instances& actors);

  run_state& run_;
  std::uint64_t serial_ = 0;
  std::optional<checkpoint_folder> folder_;  // On rank 0, as is the next.
  std::optional<identifier> identifier_;
};

}  // namespace troupe::jobs
