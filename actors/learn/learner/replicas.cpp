// How the learner's replicas take their turns, and merge.
#include "actors/learn/learner/learner_actor.hpp"
#include "actors/learn/replicas/averaging.hpp"
#include "actors/learn/training/pass_tracker.hpp"

TROUPE_MESSAGE(troupe::learn::prediction_range);
TROUPE_MESSAGE(troupe::learn::replica_totals);
TROUPE_MESSAGE(troupe::shared_array<troupe::learn::weighted_slot>);

namespace troupe::learn {

namespace {

/// Bounds the memory that merging needs beside the table.
constexpr std::size_t slots_per_merge = std::size_t{1} << 16;

turn_report learn_block(linear_learner& replica, example_batch batch, const round_order& round,
                        bool wants_raw) {
  // The block's number stands in for the unknown count of the examples before it.
  if (round.holdout_period > 0)
    pass_tracker::hold_out({.holdout_period = round.holdout_period}, batch, batch.block);
  const batch_results results = replica.process(batch, true, wants_raw);
  batch.notes.bytes_elsewhere = batch.bytes();
  turn_report report{.score = score_keeper::score_block(replica.chosen(), batch, results)};
  if (round.wanted == round_order::detail::losses) {
    report.examples.block = batch.block;
    report.examples.notes = batch.notes;
    return report;
  }
  report.examples =
      round.wanted == round_order::detail::features ? batch : batch.without_features();
  report.results = results;
  return report;
}

}  // namespace

// After each pass

void learner_actor::merge_ranges(part& replica) {
  replica.replicas->all_reduce(replica.whole->range(), prediction_range::widest,
                               [this, &replica](prediction_range merged) {
                                 replica.whole->range() = merged;
                                 merge_slots(replica, replica.table());
                               });
}

void learner_actor::merge_slots(part& replica, std::span<slot> rest) {
  if (rest.empty())
    return report_state(replica);
  using weighted = shared_array<weighted_slot>;
  const std::span<slot> piece = rest.first(std::min(rest.size(), slots_per_merge));
  const auto adopt = [this, &replica, piece, rest](const weighted& totals) {
    offload(
        replica.work, [totals, piece] { adopt_means(totals, piece); },
        [this, &replica, next = rest.subspan(piece.size())] { merge_slots(replica, next); });
  };
  offload(
      replica.work, [piece] { return weigh_slots(piece); },
      [&replica, adopt](weighted mine) {
        replica.replicas->all_reduce(std::move(mine), add_weighted, adopt);
      });
}

// Under `merge_every`

/// Learns the blocks that have come, and begins the merge after the round's last.
void learner_actor::take_turns(part& replica) {
  turn_state& turns = replica.turns;
  if (!turns.round)
    return;
  for (round_order& left = *turns.round; left.first_turn < std::min(left.end_turn, turns.in_pass);
       ++left.first_turn) {
    const auto found = turns.blocks.extract(left.first_turn);
    if (!found)
      return;
    turns.learned |= found.mapped().size() > 0;
    answer(replica, [this, &replica, batch = found.mapped(), left] {
      return learn_block(*replica.whole, batch, left, wants_raw_);
    });
  }
  turns.round.reset();
  const auto begin = [this, &replica](const replica_totals& all) {
    advance_merge(replica, [all](table_merge& merge) {
      merge.begin(all);
      return true;
    });
  };
  offload(
      replica.work,
      [&replica, learned = std::exchange(turns.learned, false)] {
        return replica_totals::of(*replica.whole, learned);
      },
      [&replica, begin](replica_totals own) {
        replica.replicas->all_reduce(std::move(own), replica_totals::add, begin);
      });
}

/// `feed` runs on the replica's strand, and returns whether a merge is under way.
void learner_actor::advance_merge(part& replica, std::function<bool(table_merge&)> feed) {
  using progress = std::pair<std::vector<merge_message>, bool>;
  offload(
      replica.work,
      [&merge = *replica.merge, feed = std::move(feed)] {
        const bool was_merging = feed(merge);
        std::vector<merge_message> outgoing = merge.advance();
        return progress{std::move(outgoing), was_merging && !merge.is_merging()};
      },
      [this, &replica](const progress& made) {
        for (const merge_message& each : made.first)
          send(instance_at(each.to % instances()), each);
        if (made.second) {
          replica.is_in_round = false;
          take_waiting(replica);
        }
      });
}

}  // namespace troupe::learn
