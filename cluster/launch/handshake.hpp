#pragma once

#include <optional>
#include <string>
#include <vector>

#include <troupe/runtime_options.hpp>

#include "base/system/core_budget.hpp"
#include "cluster/transport/transport.hpp"

namespace troupe::cluster {

/// What the ranks learn about each other before any actor exists.
struct cluster_layout {
  std::vector<int> node_of_rank;
  std::vector<std::string> host_of_rank;
  std::vector<bool> in_background;           ///< Whether each rank moves messages at all times.
  runtime_options::seconds stall_timeout{};  ///< The longest that any rank asks for.
  base::core_budget budget;
  std::size_t window_size = 0;  ///< One rank's share of an actor's mailbox limit.
  std::optional<std::string> binding_warning;
};

/// Collective. Throws the same `error` on every rank, after closing the transport, if the ranks
/// run different builds or some rank's options are out of range.
cluster_layout perform_handshake(transport& network, const runtime_options& options,
                                 const std::vector<std::string>& message_types);

}  // namespace troupe::cluster
