#pragma once

#include <chrono>
#include <optional>

#include "actors/job/checkpoint/checkpointer.hpp"
#include "actors/job/run/deadlock_detector.hpp"
#include "actors/job/run/starter.hpp"
#include "actors/job/spec/options.hpp"

namespace troupe::jobs {

/// What each rank's calling thread does while a job runs. The ranks meet about once a second, and
/// as soon as they are done, to agree on checkpoints, on starting and stopping, and on whether the
/// job is stuck.
class coordinator {
 public:
  /// `checkpoints` is null for a job without them.
  coordinator(run_state& run, starter& order, checkpointer* checkpoints)
      : run_{run}, order_{order}, checkpoints_{checkpoints} {}

  /// Collective. Returns when all actors are done. Throws `stopped`, or `error` if the job has
  /// failed, is stuck or must stop without a checkpoint.
  void watch(const local_instances& actors);

 private:
  using clock = std::chrono::steady_clock;

  struct rank_status {
    bool done = false;
    bool checkpoint_due = false;
    bool out_of_time = false;
    bool asked_to_stop = false;
    std::string pending_failure{};
    std::set<std::size_t> holding_up{};

    void add(rank_status& other);

    [[nodiscard]] bool stopping() const {
      return out_of_time || asked_to_stop || !pending_failure.empty();
    }

    void serialize(auto& archive) {
      archive(done, checkpoint_due, out_of_time, asked_to_stop, pending_failure, holding_up);
    }
  };

  [[nodiscard]] rank_status local_status() const;
  void wait_for_event(bool only_for_the_end, bool ticking);
  void send_ticks() const;
  [[nodiscard]] rank_status exchange_status(deadlock_detector& stuck);
  [[noreturn]] void stop(const rank_status& cause) const;

  run_state& run_;
  starter& order_;
  checkpointer* checkpoints_;
  std::set<std::size_t> last_holding_up_ = order_.holding_up();
  clock::time_point started_ = clock::now();
  clock::time_point last_checkpoint_ = started_;
  clock::time_point last_tick_ = started_;
  runtime_options::seconds between_checkpoints_ = checkpoint_interval(run_.options, {});
};

}  // namespace troupe::jobs
