#pragma once

#include <cstdint>
#include <memory>

#include <caf/actor.hpp>

#include <troupe/runtime.hpp>

namespace troupe::cluster {

class bridge;

/// Numbered actors on every rank, whose handles any rank can make without a message.
///
/// All ranks create it at the same point, add their actors, and then meet in a collective call.
/// Only then may they find those of other ranks. An actor that was added lives until it exits.
/// Handles should not be used once this and its copies are gone.
class well_known_actors {
 public:
  explicit well_known_actors(const runtime& host);

  void add(std::size_t number, const caf::actor& local) const;

  /// Any thread may call this.
  [[nodiscard]] caf::actor find(std::size_t number, int rank) const;

 private:
  bridge* bridge_;
  std::uint64_t block_;
  std::shared_ptr<void> lease_;
};

}  // namespace troupe::cluster
