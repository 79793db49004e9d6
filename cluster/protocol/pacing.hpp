#pragma once

#include <algorithm>
#include <chrono>

#include "base/system/waiting.hpp"
#include "cluster/transport/transport.hpp"

namespace troupe::cluster {

/// What a poll costs the rank's other work.
enum class core_state {
  free,            ///< Nothing.
  oversubscribed,  ///< It may take time from another rank.
  busy,            ///< It interrupts this rank's own work.
};

/// Decides what a thread does between two polls. MPI cannot wake a sleeping thread, so it spins
/// just after traffic, if it has a core to itself, and then sleeps for a growing share of the time
/// it has been idle. That keeps the added latency small beside the wait, and an idle rank cheap.
class poll_pacer {
 public:
  /// `ask_core` is called when an idle stretch begins, and after each sleep.
  poll_pacer(base::wakeup& wake_signal, const std::function<core_state()>& ask_core)
      : wakeup_{wake_signal}, ask_core_{ask_core} {}

  void rest(traffic found) {
    using namespace std::chrono_literals;
    if (found == traffic::moved || wakeup_.take()) {
      resting_ = false;
      return;
    }
    // Reading the clock takes as long as a poll.
    if (resting_ && spinning_ && ++spins_ % 32 != 0)
      return base::relax();
    const auto now = clock::now();
    if (!resting_) {
      resting_ = true;
      since_ = now;
      core_ = ask_core_();
    }
    const clock::duration idle = now - since_;
    const bool transferring = found == traffic::transferring;
    spinning_ = core_ == core_state::free && idle < (transferring ? 3000us : 200us);
    if (spinning_)
      return base::relax();
    // Each wake-up costs a busy core two context switches. But the first sleep is short, since the
    // work that woke this thread may be just about to end.
    const auto shortest = core_ == core_state::busy && idle > 0us ? 500us : 50us;
    // A busy rank is the one that others ask for work, so its sleeps grow slowly.
    const int growth = core_ == core_state::busy ? 64 : transferring ? 16 : 4;
    // Even a silent network is polled now and then, for the steps that depend on the time.
    const clock::duration delay = found == traffic::silent
                                      ? 250ms
                                      : std::clamp<clock::duration>(idle / growth, shortest, 5ms);
    if (wakeup_.wait_for(delay))
      resting_ = false;
    else
      core_ = ask_core_();
  }

 private:
  using clock = std::chrono::steady_clock;

  base::wakeup& wakeup_;
  const std::function<core_state()>& ask_core_;
  clock::time_point since_;
  bool resting_ = false;
  bool spinning_ = false;
  unsigned spins_ = 0;
  core_state core_ = core_state::busy;
};

}  // namespace troupe::cluster
