#pragma once

#include <chrono>
#include <map>
#include <optional>

#include "cluster/protocol/messenger.hpp"
#include "cluster/protocol/rank_tree.hpp"

namespace troupe::cluster {

/// Detects the moment when no rank is busy and no frame is in flight.
///
/// Rank 0 sends waves through the tree. A rank adds its counts of sent and received frames when it
/// is idle. Two waves in a row with the same, balanced totals prove that nothing happened between
/// them (Mattern's four-counter method).
class quiescence {
 public:
  /// A barrier's release starts more work, so an `end` also waits for every barrier.
  enum class purpose : std::uint8_t { barrier, end };

  quiescence(messenger& post, std::function<bool()> is_idle);

  /// Calls `done`, inside `messenger::progress`, after a quiet moment later than this call.
  /// Any thread of any one rank may ask.
  void await(purpose why, std::function<void()> done);

 private:
  using clock = std::chrono::steady_clock;

  struct counts {
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
    bool operator==(const counts&) const = default;
  };

  struct request {
    int rank = 0;
    purpose why = purpose::end;
    std::uint64_t token = 0;
    std::uint64_t first_wave = 0;
  };

  bool step();
  void begin_wave();
  void end_wave();

  messenger& post_;
  rank_tree tree_;
  std::function<bool()> is_idle_;

  std::mutex mutex_;  // Guards these two. The rest is only touched inside `progress`.
  std::map<std::uint64_t, std::function<void()>> callbacks_;
  std::uint64_t tokens_ = 0;

  bool in_wave_ = false;
  std::size_t replies_ = 0;
  counts total_;

  // Rank 0 only.
  std::vector<request> requests_;
  std::uint64_t waves_ = 0;
  std::optional<counts> previous_;
  clock::duration pause_{};
  clock::time_point next_wave_;
};

}  // namespace troupe::cluster
