#pragma once

#include <chrono>
#include <functional>
#include <map>

#include "actors/job/run/run_state.hpp"
#include "cluster/protocol/local_rank.hpp"

namespace troupe::jobs {

/// Fails a job in which nothing has happened for the stall timeout and nothing is going to, and
/// says what each actor waits for.
class deadlock_detector {
 public:
  /// What a rank brings to a meeting.
  struct reading {
    cluster::activity activity;
    double seconds = 0;  ///< Since its last reading. That of rank 0 stands for all.

    void add(const reading& other) { activity.add(other.activity); }

    void serialize(auto& archive) { archive(activity, seconds); }
  };

  deadlock_detector(run_state& run, const local_instances& actors) : run_{run}, actors_{actors} {}

  reading read();

  /// Collective, with the sum of all ranks' readings. Throws `error` if the job is stuck.
  void judge(const reading& all);

  /// Whether nothing was going on at the last readings.
  [[nodiscard]] bool is_suspicious() const { return last_total_.is_still(); }

  /// What the actors have done since the last reading was a checkpoint, and so no progress.
  void overlook_checkpoint() { overlooking_ = true; }

  /// Collective. Returns when `done` holds on all ranks. Throws if the job fails or is stuck.
  void wait_until(const std::function<bool()>& done);

 private:
  using clock = std::chrono::steady_clock;

  [[nodiscard]] std::map<instance_id, std::string> ask_actors() const;
  [[nodiscard]] std::string describe_waits() const;

  run_state& run_;
  const local_instances& actors_;
  clock::time_point last_reading_ = clock::now();
  cluster::activity last_total_{.pending = true};
  double still_seconds_ = 0;
  bool overlooking_ = false;
};

}  // namespace troupe::jobs
