#include "cluster/runtime/simulation.hpp"

#include <future>

#include "cluster/runtime/node.hpp"

namespace troupe::cluster {

std::vector<rank_traffic> run_in_process(const in_process_network& network,
                                         const runtime_options& options,
                                         const std::function<void(runtime&)>& program) {
  std::vector<rank_traffic> counts(network.ranks);
  std::vector<std::future<void>> ranks;
  for (auto& end : make_in_process_transports(network, counts)) {
    ranks.push_back(std::async(std::launch::async, [&, own = std::move(end)]() mutable {
      program(*node::create_runtime(std::move(own), options));
    }));
  }
  for (std::future<void>& rank : ranks)
    rank.get();
  return counts;
}

}  // namespace troupe::cluster
