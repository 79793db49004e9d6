#include "actors/learn/learner/learner_actor.hpp"

#include "actors/job/spec/parameters.hpp"
#include "actors/learn/actors/parameters.hpp"
#include "actors/learn/actors/training_state.hpp"
#include "actors/learn/model/model_table.hpp"
#include "actors/learn/training/audit.hpp"

namespace troupe::learn {

namespace {

/// Bounds the memory that saving needs beside the table.
constexpr std::size_t slots_per_save = std::size_t{1} << 18;

/// The slots from `first` on, of a table that starts at slot `start`.
slot_range read_slots(std::span<const slot> table, std::uint64_t start, std::uint64_t first) {
  const auto rest = table.subspan(first - start);
  const auto piece = rest.first(std::min(rest.size(), slots_per_save));
  return {shared_array<stored_slot>::copy_of(used_slots(first, piece)), first + piece.size()};
}

}  // namespace

caf::message_handler learner_actor::start() {
  rounds_ = rounds_in(parameters());
  on_save([this](const checkpoint_writer& out) { save(out); });
  const auto keep_block = [this](const example_batch& batch) {
    const round_plan plan = rounds_.value_or(round_plan{});
    part& replica = parts_.at(plan.replica_of(batch.block));
    replica.turns.blocks.emplace(plan.turn_of(batch.block), batch);
    take_turns(replica);
  };
  return jobs::serve<learner_handle>(
      [this](describe_atom, bool wants_raw) { describe(wants_raw); },
      [this](learn_atom, std::uint32_t number, const example_batch& batch) {
        learn(parts_.at(number), batch);
      },
      [this](slots_atom, std::uint32_t number, std::uint64_t first) {
        const part& owner = parts_.at(number);
        answer(owner, [&owner, first] {
          return read_slots(owner.table(), owner.range ? owner.range->first_slot() : 0, first);
        });
      },
      [this](const block_launch& launch) {
        pass_down(launch);
        launches_.push_back(launch);
        feed_shards();
      },
      [this](const ring_feedback& feedback) { feed_back(feedback); },
      [this](const round_order& round) {
        pass_down(round);
        after_round([this, round](part& replica) {
          replica.is_in_round = true;
          replica.turns.round = round;
          take_turns(replica);
        });
      },
      [this](end_pass_atom, double decay) {
        pass_down(end_pass_atom::value, decay);
        after_round([this, decay](part& each) { end_pass(each, decay); });
      },
      [this](settle_atom) {
        pass_down(settle_atom::value);
        after_round([this](const part&) { send(broker(), settle_atom::value); });
      },
      [this](const shard_input& input) {
        shard_inputs_[input.block] = std::make_shared<shard_input>(input);
        feed_shards();
      },
      keep_block,
      [this](turns_atom, std::uint32_t number, std::uint64_t turns) {
        send(broker(), turns_atom::value, number, turns);
        parts_.at(number).turns.in_pass = turns;
        take_turns(parts_.at(number));
      },
      [this](const prediction_bundle& more) { gather(more); },
      [this](const merge_message& message) {
        advance_merge(parts_.at(message.to), [message](table_merge& merge) {
          merge.accept(message);
          return merge.is_merging();
        });
      });
}

void learner_actor::describe(bool wants_raw) {
  if (broker_)
    throw input_error{"a learn.learner can serve only one learn.broker"};
  broker_ = current_sender()->address();
  wants_raw_ = wants_raw;
  offload(
      priority::high, [this] { return prepare(); },
      [this](const model_description& model) {
        tree_ = {static_cast<int>(instance()), instances(), model.parts};
        for (auto& [number, each] : parts_) {
          if (each.merge || (each.whole && model.parts > 1)) {
            each.replicas = std::make_unique<group_member>(
                this, std::string{"replicas of "} + name(), number, model.parts);
          }
        }
        send(broker(), model);
      });
}

model_description learner_actor::prepare() {
  const auto path = [this](const char* key) { return jobs::text_or_empty(parameters(), key); };
  const std::string initial = path("initial_regressor");
  if (initial == "-" && host().rank() != 0)
    parameters().refuse("initial_regressor", "only rank 0 has standard input; give a file");
  const setting_list given = given_settings(parameters());
  std::optional<model_reader> saved;
  if (parameters().has("initial_regressor"))
    saved.emplace(initial);
  const model_settings chosen = saved ? saved->continued_with(given) : model_settings::from(given);
  check_parts(parameters(), chosen);
  training_ = !parameters().get<bool>("testonly");

  const std::uint32_t count =
      chosen.shards > 0 ? chosen.shards : parameters().get<std::uint32_t>("average");
  for (auto number = static_cast<std::uint32_t>(instance()); number < count;
       number += static_cast<std::uint32_t>(instances())) {
    // Learning is the serial step, so it goes before parsing.
    part added{number, strand{host().workers(), priority::high}};
    if (chosen.shards > 0)
      added.range = std::make_unique<shard>(chosen, number, training_);
    else
      added.whole = std::make_unique<linear_learner>(chosen);
    if (rounds_) {
      added.merge = std::make_unique<table_merge>(*added.whole, number, count);
      added.whole->scale_rate(rounds_->rate_factor());
    }
    (added.range ? added.range->products() : added.whole->products()).stop_on(cancelled());
    parts_.emplace(number, std::move(added));
  }
  if (const std::optional<checkpoint_reader> in = resumed(); in && training_)
    load(*in);
  else if (saved)
    load(*saved);
  formats::table_expectations tables = expectations_of(chosen, training_);
  if (saved) {
    tables.known = saved->table();
    tables.verbatim = !tables.known;
  } else {
    tables.selection = selection_in(given);
  }
  return {chosen.list(),
          saved ? saved->state() : setting_list{},
          training_,
          count,
          {path("final_regressor"), path("readable_model"), path("invert_hash")},
          std::move(tables),
          rounds_,
          parameters().get<bool>("audit")};
}

/// Every instance reads the whole file once, and keeps the slots of its own parts.
void learner_actor::load(model_reader& saved) {
  for (auto slots = saved.next_slots(); !slots.empty(); slots = saved.next_slots())
    for (auto& [number, each] : parts_)
      load_slots(slots, each.range ? each.range->first_slot() : 0, each.table());
  for (auto& [number, each] : parts_) {
    if (each.range)
      each.range->restore(saved.state());
    else
      each.whole->restore(saved.state());
  }
}

void learner_actor::load(const checkpoint_reader& in) {
  for (auto& [number, each] : parts_) {
    if (each.range)
      load_part(in, number, *each.range);
    else
      load_part(in, each.merge ? 0 : number, *each.whole);
  }
}

/// A model that only predicts stays as its file has it. Merged replicas are all alike.
void learner_actor::save(const checkpoint_writer& out) {
  if (!training_)
    return;
  for (auto& [number, each] : parts_) {
    if (each.merge && number > 0)
      continue;
    const auto work = [out, &saved = each] {
      if (saved.range)
        save_part(out, saved.number, *saved.range);
      else
        save_part(out, saved.number, *saved.whole);
    };
    offload(each.work, work, [] {});
  }
}

void learner_actor::learn(part& replica, const example_batch& batch) {
  answer(replica, [this, &replica, batch, audits = parameters().get<bool>("audit")] {
    return replica_results{replica.number, batch.block,
                           audits ? process_with_audit(*replica.whole, batch, training_, wants_raw_)
                                  : replica.whole->process(batch, training_, wants_raw_)};
  });
}

/// Does it for each part, at once if that is in no round.
void learner_actor::after_round(const std::function<void(part&)>& action) {
  for (auto& [number, each] : parts_) {
    each.waiting.emplace_back([action, &idle = each] { action(idle); });
    take_waiting(each);
  }
}

void learner_actor::take_waiting(part& idle) {
  while (!idle.is_in_round && !idle.waiting.empty()) {
    const std::function<void()> action = std::move(idle.waiting.front());
    idle.waiting.pop_front();
    action();
  }
}

void learner_actor::end_pass(part& ending, double decay) {
  ending.turns = {};
  const bool merges = ending.replicas && !ending.merge;
  const auto work = [&ending, decay, merges] {
    if (ending.range)
      ending.range->end_pass(decay);
    else
      ending.whole->scale_rate(decay);
    if (merges)
      ending.whole->rule().fold_penalties();
  };
  offload(ending.work, work, [this, &ending, merges] {
    if (merges)
      merge_ranges(ending);
    else
      report_state(ending);
  });
}

void learner_actor::report_state(const part& ended) {
  setting_list state;
  if (ended.range)
    state = ended.range->saved_state();
  else if (ended.number == 0)
    state = ended.whole->saved_state();
  send(broker(), end_pass_atom::value, std::move(state));
}

}  // namespace troupe::learn
