// The learner's side of the delay ring.
#include <caf/send.hpp>

#include "actors/learn/learner/learner_actor.hpp"

namespace troupe::learn {

namespace {

/// With a short delay, a shard does less for each message than a trip to the pool costs.
constexpr std::size_t least_worth_offloading = 32;

}  // namespace

/// A block's features come from its reader, and its place in the order from the broker.
void learner_actor::feed_shards() {
  for (; !launches_.empty(); launches_.pop_front()) {
    const auto found = shard_inputs_.extract(launches_.front().block);
    if (!found)
      return;
    advance_shards([input = found.mapped(), holdout = launches_.front().holdout](shard& each) {
      each.add(input, holdout);
    });
  }
}

void learner_actor::feed_back(const ring_feedback& feedback) {
  for (const int child : tree_.children())
    send(instance_at(static_cast<std::size_t>(child)), tree_.share_of(child, feedback));
  advance_shards(
      [shared = std::make_shared<ring_feedback>(feedback)](shard& each) { each.add(*shared); });
}

void learner_actor::advance_shards(const std::function<void(shard&)>& feed) {
  // A leaf of the tree has nothing to wait for.
  const int gatherer = tree_.children().empty() ? tree_.parent() : static_cast<int>(instance());
  const caf::actor to = gatherer == ring_tree::root ? caf::actor_cast<caf::actor>(broker_)
                                                    : peer(static_cast<std::size_t>(gatherer));
  for (auto& [number, each] : parts_) {
    // Predictions leave as they are made, so that their feedback is back before it is needed.
    const auto work = [&worker = *each.range, feed, to] {
      feed(worker);
      while (auto partial = worker.advance())
        caf::anon_send(to, prediction_bundle{{std::move(*partial)}});
    };
    if (each.range->lookahead() < least_worth_offloading)
      work();
    else
      offload(each.work, work, [] {});
  }
}

void learner_actor::gather(const prediction_bundle& more) {
  std::optional<prediction_bundle> complete = tree_.gather(more);
  if (!complete)
    return;
  if (tree_.parent() == ring_tree::root)
    send(broker(), std::move(*complete));
  else
    send(instance_at(static_cast<std::size_t>(tree_.parent())), std::move(*complete));
}

}  // namespace troupe::learn
