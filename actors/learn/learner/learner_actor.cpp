#include <map>
#include <memory>

#include <caf/send.hpp>

#include <troupe/group.hpp>
#include <troupe/job_actor.hpp>

#include "actors/job/spec/parameters.hpp"
#include "actors/learn/actors/kinds.hpp"
#include "actors/learn/actors/parameters.hpp"
#include "actors/learn/actors/protocol.hpp"
#include "actors/learn/actors/training_state.hpp"
#include "actors/learn/model/model_table.hpp"
#include "actors/learn/replicas/averaging.hpp"
#include "actors/learn/ring/shard.hpp"

TROUPE_MESSAGE(troupe::learn::prediction_range);
TROUPE_MESSAGE(troupe::shared_array<troupe::learn::weighted_slot>);

namespace troupe::learn {

namespace {

/// With a short delay, a shard does less for each message than a trip to the pool costs.
constexpr std::size_t least_worth_offloading = 32;

// These bound the memory that merging and saving need beside the table.
constexpr std::size_t slots_per_merge = std::size_t{1} << 16;
constexpr std::size_t slots_per_save = std::size_t{1} << 18;

void check_average(const settings& parameters, const model_settings& chosen) {
  if (!parameters.given("average"))
    return;
  if (chosen.shards > 0)
    parameters.refuse("average", "a model is either sharded or averaged");
  if (!chosen.adaptive || chosen.ftrl)
    parameters.refuse("average",
                      "replicas are weighted by their adaptive sums, so the update must be "
                      "adaptive, and not ftrl");
}

void check(const settings& parameters) {
  const bool loads = parameters.has("initial_regressor");
  if (parameters.get<bool>("testonly")) {
    if (!loads)
      parameters.refuse("testonly", "predicting needs a model: give initial_regressor (-i)");
    for (const char* name : {"final_regressor", "average"})
      if (parameters.given(name))
        parameters.refuse(name, "it has no effect when predicting, since nothing is learned");
  }
  if (loads)
    return;
  try {
    check_average(parameters, model_settings::from(given_settings(parameters)));
  } catch (const setting_error& mistake) {
    parameters.refuse(mistake.name(), mistake.what());
  }
}

/// Holds some of the parts of one broker's model. Each part works on a strand of its own.
class learner_actor : public job_actor {
 public:
  using job_actor::job_actor;

 protected:
  caf::message_handler start() override {
    on_save([this](const checkpoint_writer& out) { save(out); });
    return jobs::serve<learner_handle>(
        [this](settle_atom) { send(broker(), settle_atom::value); },
        [this](describe_atom, bool wants_raw) { describe(wants_raw); },
        [this](const example_batch& batch) { feed_shards(batch); },
        [this](const ring_feedback& feedback) { feed_shards(feedback); },
        [this](learn_atom, std::uint32_t number, const example_batch& batch) {
          part& replica = parts_.at(number);
          answer(replica, [this, &replica, batch] {
            return replica_results{replica.number, batch.block,
                                   replica.whole->process(batch, training_, wants_raw_)};
          });
        },
        [this](end_pass_atom, double decay) {
          for (auto& [number, each] : parts_)
            end_pass(each, decay);
        },
        [this](slots_atom, std::uint32_t number, std::uint64_t first) {
          part& owner = parts_.at(number);
          answer(owner, [&owner, first] { return read_slots(owner, first); });
        });
  }

 private:
  /// A whole model or a shard.
  struct part {
    std::uint32_t number = 0;
    strand work;
    std::unique_ptr<linear_learner> whole;
    std::unique_ptr<shard> range;
    std::optional<group_member> replicas;
  };

  [[nodiscard]] broker_handle broker() const { return caf::actor_cast<broker_handle>(broker_); }

  template <class Work>
  void answer(const part& worker, Work work) {
    offload(worker.work, std::move(work),
            [this](auto result) { send(broker(), std::move(result)); });
  }

  [[nodiscard]] std::string path(std::string_view name) const {
    return jobs::text_or_empty(parameters(), name);
  }

  void describe(bool wants_raw) {
    if (broker_)
      throw input_error{"a learn.learner can serve only one learn.broker"};
    broker_ = current_sender()->address();
    wants_raw_ = wants_raw;
    offload(
        priority::high, [this] { return prepare(); },
        [this](const model_description& model) {
          for (auto& [number, each] : parts_)
            if (each.whole && model.parts > 1)
              each.replicas.emplace(this, std::string{"replicas of "} + name(), number,
                                    model.parts);
          send(broker(), model);
        });
  }

  model_description prepare() {
    const std::string initial = path("initial_regressor");
    if (initial == "-" && host().rank() != 0)
      parameters().refuse("initial_regressor", "only rank 0 has standard input; give a file");
    const setting_list given = given_settings(parameters());
    std::optional<model_reader> saved;
    if (parameters().has("initial_regressor"))
      saved.emplace(initial);
    const model_settings chosen =
        saved ? saved->continued_with(given) : model_settings::from(given);
    check_average(parameters(), chosen);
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
            std::move(tables)};
  }

  /// Every instance reads the whole file once, and keeps the slots of its own parts.
  void load(model_reader& saved) {
    for (auto slots = saved.next_slots(); !slots.empty(); slots = saved.next_slots())
      for (auto& [number, each] : parts_)
        load_slots(slots, each.range ? each.range->first_slot() : 0, table_of(each));
    for (auto& [number, each] : parts_) {
      if (each.range)
        each.range->restore(saved.state());
      else
        each.whole->restore(saved.state());
    }
  }

  /// A model that only predicts stays as its file has it.
  void save(const checkpoint_writer& out) {
    if (!training_)
      return;
    for (auto& [number, each] : parts_) {
      const auto work = [out, &saved = each] {
        if (saved.range)
          save_part(out, saved.number, *saved.range);
        else
          save_part(out, saved.number, *saved.whole);
      };
      offload(each.work, work, [] {});
    }
  }

  void load(const checkpoint_reader& in) {
    for (auto& [number, each] : parts_) {
      if (each.range)
        load_part(in, number, *each.range);
      else
        load_part(in, number, *each.whole);
    }
  }

  template <class Input>
  void feed_shards(const Input& input) {
    for (auto& [number, each] : parts_) {
      // Predictions leave as they are made, so that their feedback is back before it is needed.
      const auto work = [&worker = *each.range, input, broker = broker()] {
        worker.add(input);
        while (auto partial = worker.advance())
          caf::anon_send(broker, std::move(*partial));
      };
      if (each.range->lookahead() < least_worth_offloading)
        work();
      else
        offload(each.work, work, [] {});
    }
  }

  void end_pass(part& ending, double decay) {
    const auto work = [&ending, decay] {
      if (ending.range)
        ending.range->end_pass(decay);
      else
        ending.whole->end_pass(decay);
      if (ending.replicas)
        ending.whole->fold_penalties();
    };
    offload(ending.work, work, [this, &ending] {
      if (ending.replicas)
        merge_ranges(ending);
      else
        report_state(ending);
    });
  }

  void merge_ranges(part& replica) {
    const auto widest = [](prediction_range a, prediction_range b) {
      return prediction_range{std::min(a.lowest, b.lowest), std::max(a.highest, b.highest)};
    };
    replica.replicas->all_reduce(replica.whole->range(), widest,
                                 [this, &replica](prediction_range merged) {
                                   replica.whole->range() = merged;
                                   merge_slots(replica, table_of(replica));
                                 });
  }

  void merge_slots(part& replica, std::span<slot> rest) {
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

  void report_state(const part& ended) {
    setting_list state;
    if (ended.range)
      state = ended.range->saved_state();
    else if (ended.number == 0)
      state = ended.whole->saved_state();
    send(broker(), end_pass_atom::value, std::move(state));
  }

  static std::span<slot> table_of(part& owner) {
    return owner.range ? owner.range->slots() : owner.whole->table().slots();
  }

  static slot_range read_slots(part& owner, std::uint64_t first) {
    const auto rest =
        table_of(owner).subspan(first - (owner.range ? owner.range->first_slot() : 0));
    const auto piece = rest.first(std::min(rest.size(), slots_per_save));
    return {shared_array<stored_slot>::copy_of(used_slots(first, piece)), first + piece.size()};
  }

  caf::actor_addr broker_;  // Weak, or the two would keep each other alive after the job.
  bool training_ = false;
  bool wants_raw_ = false;
  std::map<std::uint32_t, part> parts_;
};

}  // namespace

kind learner_kind() {
  using type = parameter::type;
  std::vector<parameter> parameters{
      {.name = "final_regressor",
       .holds = type::output_path,
       .help = "Save the model here",
       .flags = {"-f"}},
      {.name = "initial_regressor",
       .holds = type::input_path,
       .help = "Start from this model, with all of its settings",
       .flags = {"-i"}},
      {"readable_model", type::output_path, "Write the weights here as text"},
      {"invert_hash", type::output_path, "Write the weights here as text, with features' names"},
      {.name = "testonly",
       .holds = type::boolean,
       .help = "Predict without learning",
       .fallback = false,
       .flags = {"-t"}},
      {.name = "average",
       .holds = type::integer,
       .help = "Let this many replicas share out the examples, and merge them after each pass",
       .fallback = 1,
       .least = 1,
       .most = 4096},
  };
  std::ranges::move(model_parameters(), std::back_inserter(parameters));
  return {
      .name = "learn.learner",
      .help =
          "A linear model over hashed features that learns online, as Vowpal Wabbit does. Its "
          "instances share out its shards or replicas",
      .parameters = std::move(parameters),
      .serves = {learner_protocol},
      .on = each_rank,
      .checkpoints = true,
      .check = check,
      .spawn = spawner<learner_actor>,
  };
}

}  // namespace troupe::learn
