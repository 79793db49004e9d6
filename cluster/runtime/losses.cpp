// What a rank does when it hears that another has died.

#include <fmt/format.h>

#include "cluster/launch/failure_detector.hpp"
#include "cluster/launch/launcher.hpp"
#include "cluster/runtime/node.hpp"

namespace troupe::cluster {

std::shared_ptr<void> node::on_loss(std::function<void(int)> listen) {
  return survives() ? losses_.add(std::move(listen)) : nullptr;
}

std::shared_ptr<void> node::need_all_ranks(std::string holder) {
  if (!survives())
    return nullptr;
  return on_loss([this, holder = std::move(holder), earlier = lost()](int dead) {
    if (!std::ranges::binary_search(earlier, dead))
      fail({exit_status::failed,
            fmt::format("{}, which {} cannot survive", describe_loss(dead), holder)});
  });
}

std::string node::describe_loss(int rank) const {
  return fmt::format("rank {} on {} has died", rank,
                     layout_.host_of_node.at(layout_.node_of_rank[rank]));
}

void node::lose(int dead) {
  if (dead == 0)
    return lose_rank_0();
  const lost_ranks all = lost();
  if (detector_)
    detector_->leave_out(all);
  if (all.size() > layout_.survive) {
    fail(
        {exit_status::failed, fmt::format("{}, and 'survive' allows for only {} of these {} deaths",
                                          describe_loss(dead), layout_.survive, all.size())});
  }
  losses_.tell(dead);
  std::unique_lock lock{mutex_};
  const std::uint64_t phase = last_interrupted_phase_;
  lock.unlock();
  spread_interrupt(phase);  // The dead rank may have been about to pass it on.
  if (rank() == 0 && !interrupted_ && all.size() <= layout_.survive) {
    warn(fmt::format("{}; the other ranks go on, and survive {} more", describe_loss(dead),
                     layout_.survive - all.size()));
  }
}

void node::lose_rank_0() {
  const std::string cause = describe_loss(0) + ", and no job survives the loss of rank 0";
  if (detector_) {
    // The launcher ends the others when one exits, so the first living rank gets time to speak.
    int speaker = 1;
    while (post_.is_lost(speaker))
      ++speaker;
    if (rank() == speaker)
      print_fatal_error(cause);
    else
      std::this_thread::sleep_for(std::chrono::seconds{1});
    exit_as_failed();
  }
  // Ranks that share a process cannot exit, so each ends its run alone.
  output_.close();
  fail({exit_status::failed, cause});
  losses_.tell(0);
  for (int other = 1; other < size(); ++other) {
    if (other != rank())
      post_.lose(other);
  }
}

}  // namespace troupe::cluster
