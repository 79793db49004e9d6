#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "base/formats/bytes/text_blocks.hpp"

namespace troupe::learn {

/// Which replica learns which block under `merge_every`. Nothing in it depends on the ranks.
///
/// In a *turn*, each replica learns one block. A *round* is the turns between two merges. The files
/// are dealt to *lanes*, which are read side by side: file f and replica r belong to lanes
/// `f % lanes` and `r % lanes`, and a lane's replicas take its blocks one after another.
struct round_plan {
  std::uint32_t replicas = 1;
  std::uint64_t round_bytes = 0;
  std::uint32_t lanes = 1;

  /// Averaging shortens the steps by about the root of the replicas' number. Making up for all of
  /// that in their rate adds too much noise, so this goes halfway.
  [[nodiscard]] double rate_factor() const { return std::sqrt(std::sqrt(replicas)); }

  [[nodiscard]] std::uint64_t turns_per_round() const {
    return ((round_bytes - 1) / (replicas * formats::default_block_size)) + 1;
  }
  [[nodiscard]] std::size_t block_size() const {
    return ((round_bytes - 1) / (replicas * turns_per_round())) + 1;
  }

  [[nodiscard]] std::uint32_t replicas_in(std::uint32_t lane) const {
    return (replicas - lane + lanes - 1) / lanes;
  }

  /// The number that a lane's block has among those of all lanes in a pass.
  [[nodiscard]] std::uint64_t number_of(std::uint32_t lane, std::uint64_t block) const {
    const std::uint32_t width = replicas_in(lane);
    return block / width * replicas + block % width * lanes + lane;
  }
  [[nodiscard]] std::uint32_t replica_of(std::uint64_t number) const {
    return static_cast<std::uint32_t>(number % replicas);
  }
  [[nodiscard]] std::uint64_t turn_of(std::uint64_t number) const { return number / replicas; }

  /// The turns that a replica gets if its lane has this many blocks.
  [[nodiscard]] std::uint64_t turns_of(std::uint32_t replica, std::uint64_t blocks) const {
    const std::uint32_t width = replicas_in(replica % lanes);
    return (blocks + width - 1 - replica / lanes) / width;
  }

  void serialize(auto& archive) { archive(replicas, round_bytes, lanes); }
};

}  // namespace troupe::learn
