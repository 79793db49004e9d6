#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <troupe/runtime_options.hpp>

#include "base/system/core_budget.hpp"
#include "cluster/transport/transport.hpp"

namespace troupe::cluster {

/// The identities of the GPUs that a rank sees.
using gpu_view = std::vector<std::uint64_t>;

/// What the ranks learn about each other before any actor exists.
struct cluster_layout {
  std::vector<int> node_of_rank;
  std::map<int, std::string> host_of_node;
  std::vector<bool> in_background;  ///< Whether each rank moves messages at all times.
  std::vector<base::core_budget> budgets;
  runtime_options::seconds stall_timeout{};  ///< The longest that any rank asks for.
  std::size_t mailbox_limit = 0;             ///< The lowest.
  std::optional<std::string> binding_warning;
  unsigned survive = 0;        ///< The lowest.
  std::vector<gpu_view> gpus;  ///< Of each rank, or empty if none has any.
  std::uint64_t identity = 0;  ///< Tells this runtime from others on the same hosts.

  void serialize(auto& archive) {
    archive(node_of_rank, host_of_node, in_background, budgets, stall_timeout, mailbox_limit,
            binding_warning, survive, gpus, identity);
  }
};

/// Collective. Throws the same `error` on every rank, after closing the transport, if the ranks
/// run different builds or some rank's options are out of range.
cluster_layout perform_handshake(transport& network, const runtime_options& options,
                                 const std::vector<std::string>& message_types);

}  // namespace troupe::cluster
