#pragma once

#include <chrono>

#include "cluster/transport/transport.hpp"

namespace troupe::cluster {

/// Ranks that live in one process. A run without a launcher has one of them.
struct in_process_network {
  int ranks = 1;

  /// Each ordered pair of ranks has a delay of its own, up to this, which the seed decides.
  std::chrono::microseconds longest_delay{};
  std::uint64_t seed = 0;

  /// If set, it gets a function with which any thread can kill a rank. To the others that rank is
  /// dead. Its own threads see all others die, so its run fails.
  std::function<void(int rank)>* kill = nullptr;
};

/// What one rank has exchanged with the others. A packet counts as one message.
struct rank_traffic {
  std::uint64_t messages_sent = 0;
  std::uint64_t bytes_sent = 0;
  std::uint64_t messages_received = 0;
  std::uint64_t bytes_received = 0;
};

/// `counts` is empty, or has an entry for each rank. Read it once the transports are closed.
std::vector<std::unique_ptr<transport>> make_in_process_transports(
    const in_process_network& network, std::span<rank_traffic> counts = {});

}  // namespace troupe::cluster
