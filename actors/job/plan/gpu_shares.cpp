#include <map>

#include <troupe/runtime.hpp>

#include "actors/job/plan/plan.hpp"
#include "cluster/launch/handshake.hpp"
#include "cluster/protocol/local_rank.hpp"

namespace troupe::jobs {

device_options share_gpus(device_choice choice, std::span<const int> ranks, const runtime& host,
                          std::size_t instance) {
  return share_gpus(choice, ranks, host.node_of_rank(), cluster::local_rank::of(host).layout().gpus,
                    instance);
}

device_options share_gpus(device_choice choice, std::span<const int> ranks,
                          std::span<const int> node_of_rank,
                          std::span<const cluster::gpu_view> seen, std::size_t instance) {
  const auto view_of = [&](int rank) { return seen.empty() ? cluster::gpu_view{} : seen[rank]; };
  const cluster::gpu_view own = view_of(ranks[instance]);
  // Instances that see the same GPUs take them in turn.
  std::map<cluster::gpu_view, unsigned> users;
  device_options share{.choice = choice};
  for (std::size_t other = 0; other < ranks.size(); ++other) {
    if (node_of_rank[ranks[other]] != node_of_rank[ranks[instance]])
      continue;
    const cluster::gpu_view theirs = view_of(ranks[other]);
    if (theirs == own && std::pair{ranks[other], other} < std::pair{ranks[instance], instance})
      ++share.gpu;
    ++users[theirs];
  }
  share.sharers = users.extract(own).mapped();
  // One that sees other GPUs may still take this one. It counts as a further user of each.
  for (const auto& [theirs, count] : users) {
    for (unsigned turn = 0; turn < count && !theirs.empty() && !own.empty(); ++turn) {
      if (theirs[turn % theirs.size()] == own[share.gpu % own.size()])
        share.sharers += own.size();
    }
  }
  return share;
}

}  // namespace troupe::jobs
