#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>

#include <troupe/group.hpp>
#include <troupe/job_actor.hpp>

#include "actors/learn/actors/protocol.hpp"
#include "actors/learn/ring/ring_tree.hpp"
#include "actors/learn/ring/shard.hpp"

namespace troupe::learn {

/// Holds some of the parts of one broker's model. Each part works on a strand of its own.
class learner_actor : public job_actor {
 public:
  using job_actor::job_actor;

 protected:
  caf::message_handler start() override;

 private:
  /// A replica's progress under `merge_every`.
  struct turn_state {
    std::map<std::uint64_t, example_batch> blocks;  // By turn.
    std::uint64_t in_pass = UINT64_MAX;             // Until its reader has come to the end.
    std::optional<round_order> round;               // With the turns that are left.
    bool learned = false;
  };

  /// A whole model or a shard.
  struct part {
    std::uint32_t number = 0;
    strand work;
    std::unique_ptr<linear_learner> whole;
    std::unique_ptr<shard> range;
    std::unique_ptr<group_member> replicas;
    std::unique_ptr<table_merge> merge;
    turn_state turns;
    bool is_in_round = false;  // Its merge included. The broker's later orders then wait.
    std::deque<std::function<void()>> waiting;

    [[nodiscard]] std::span<slot> table() const {
      return range ? range->slots() : whole->table().slots();
    }
  };

  // learner_actor.cpp: what all kinds of part have in common
  void describe(bool wants_raw);
  model_description prepare();
  void load(model_reader& saved);
  void load(const checkpoint_reader& in);
  void save(const checkpoint_writer& out);
  void learn(part& replica, const example_batch& batch);
  void after_round(const std::function<void(part&)>& action);
  static void take_waiting(part& idle);
  void end_pass(part& ending, double decay);
  void report_state(const part& ended);

  // shards.cpp
  void feed_shards();
  void feed_back(const ring_feedback& feedback);
  void advance_shards(const std::function<void(shard&)>& feed);
  void gather(const prediction_bundle& more);

  // replicas.cpp
  void merge_ranges(part& replica);
  void merge_slots(part& replica, std::span<slot> rest);
  void take_turns(part& replica);
  void advance_merge(part& replica, std::function<bool(table_merge&)> feed);

  [[nodiscard]] broker_handle broker() const { return caf::actor_cast<broker_handle>(broker_); }
  [[nodiscard]] learner_handle instance_at(std::size_t number) const {
    return caf::actor_cast<learner_handle>(peer(number));
  }

  void pass_down(const auto&... message) {
    for (const int child : tree_.children())
      send(instance_at(static_cast<std::size_t>(child)), message...);
  }

  template <class Work>
  void answer(const part& worker, Work work) {
    offload(worker.work, std::move(work),
            [this](auto result) { send(broker(), std::move(result)); });
  }

  caf::actor_addr broker_;  // Weak, or the two would keep each other alive after the job.
  bool training_ = false;
  bool wants_raw_ = false;
  std::optional<round_plan> rounds_;
  std::map<std::uint32_t, part> parts_;
  ring_tree tree_;
  std::deque<block_launch> launches_;
  std::map<std::uint64_t, std::shared_ptr<const shard_input>> shard_inputs_;
};

/// Refuses the ways of sharing out a model that do not suit its settings.
void check_parts(const settings& parameters, const model_settings& chosen);

/// The plan that `average` and `merge_every` ask for, if any. Throws `input_error`.
std::optional<round_plan> rounds_in(const settings& parameters);

}  // namespace troupe::learn
