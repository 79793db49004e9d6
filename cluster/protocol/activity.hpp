#pragma once

#include <cstdint>

namespace troupe::cluster {

/// What one rank has done so far, and whether it will do more without a message from another.
struct activity {
  bool pending = false;     ///< An actor or task is busy, or there is a timer or a detached actor.
  std::uint64_t steps = 0;  ///< Activations of actors, and pool tasks.
  std::uint64_t sent = 0;   ///< Frames, as quiescence counts them.
  std::uint64_t received = 0;

  void add(const activity& other) {
    pending |= other.pending;
    steps += other.steps;
    sent += other.sent;
    received += other.received;
  }

  /// For the sum over all ranks: whether nothing is going to happen by itself.
  [[nodiscard]] bool is_still() const { return !pending && sent == received; }

  bool operator==(const activity&) const = default;

  void serialize(auto& archive) { archive(pending, steps, sent, received); }
};

}  // namespace troupe::cluster
