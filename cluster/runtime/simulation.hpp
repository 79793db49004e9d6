#pragma once

#include <functional>
#include <vector>

#include <troupe/runtime.hpp>

#include "cluster/transport/in_process_transport.hpp"

namespace troupe::cluster {

/// Runs a program on many ranks of this process, each with a thread and a real runtime of its own,
/// and returns what each has sent and received. If ranks throw, this throws the lowest one's error.
std::vector<rank_traffic> run_in_process(const in_process_network& network,
                                         const runtime_options& options,
                                         const std::function<void(runtime&)>& program);

}  // namespace troupe::cluster
