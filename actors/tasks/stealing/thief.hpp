#pragma once

#include <functional>
#include <limits>
#include <random>
#include <set>
#include <vector>

#include <cereal/types/set.hpp>

#include "actors/tasks/stealing/record.hpp"

namespace troupe::stealing {

/// The free cores of a rank that runs nothing: any task fits, because its cores are capped.
inline constexpr unsigned unlimited_cores = std::numeric_limits<unsigned>::max();

struct steal_message {
  enum class type : std::uint8_t {
    ask,        ///< From a rank with a free slot.
    ask_ahead,  ///< From a busy rank whose queue is empty.
    answer,
    want,    ///< Sets a lifeline, or withdraws it if there is no `room`.
    push,    ///< Tasks along a lifeline, which this uses up.
    assign,  ///< Tasks that nobody asked for, or only news of deaths.
  };

  type is = type::ask;
  int from = 0;
  unsigned lifeline = 0;
  resources room{};  ///< The most that a task may need.
  std::vector<record> tasks{};
  std::set<int> dead{};  ///< The schedulers that the sender knows to have died.

  void serialize(auto& archive) { archive(is, from, lifeline, room, tasks, dead); }
};

/// What stealing needs of a rank's queue.
class workload {
 public:
  /// Changes that are worth a `thief::review`, besides a free slot with nothing to run.
  struct interests {
    bool surplus = false;
    bool drained = false;
  };

  struct state {
    bool drained = false;  ///< Nothing is queued.
    resources room{};      ///< What is free, and no queued task is waiting for.
    unsigned gpu = 0;      ///< All that it has, free or not.
  };

  virtual ~workload() = default;

  virtual state observe(interests wanted) = 0;

  /// Half of the tasks that cannot start now. `round_up` gives away a single one too.
  virtual std::vector<record> share(resources room, bool round_up) = 0;
  virtual void accept(std::vector<record> tasks) = 0;

  /// Queues again what a dead scheduler may have had, but for the tasks that it returns, each with
  /// the scheduler that must run it.
  virtual std::vector<std::pair<int, record>> recover(int dead) = 0;
};

/// One scheduler's side of the stealing protocol. One thread at a time may use it.
///
/// A rank that runs dry asks a few random victims. Then it sets its lifelines, after Saraswat et
/// al., and is silent until work is pushed to it. Lifeline `d` leads to the rank 2^d further on,
/// which makes a cyclic hypercube for any rank count. A rank that cannot serve lifeline `d` passes
/// the demand on along its own higher ones, even while it is busy. So the demand of one idle rank
/// reaches all ranks, and since it only climbs, it cannot sustain itself in a cycle.
///
/// After a death the living set their lifelines anew. Each message tells of the deaths that its
/// sender knows, so a task that was issued again cannot be passed on to a scheduler that is dead.
class thief {
 public:
  using sender = std::function<void(int to, steal_message)>;

  /// `nodes` has an entry for each scheduler, equal for those that share a host.
  thief(workload& work, int self, const std::vector<int>& nodes, sender send);

  void receive(steal_message message);

  /// Acts on the queue's present state. Call it at the start, and whenever the queue asks.
  void review();

  /// Whether the last review found nothing to run and nobody left to ask.
  [[nodiscard]] bool resting() const { return resting_; }

  /// The messages that served this rank's demand, in both directions. Any thread may ask.
  [[nodiscard]] std::uint64_t messages() const { return messages_; }

 private:
  struct lifeline {
    resources offered;  // The room that this rank has announced.
    resources owed;     // The room that the rank at the other end has announced.
  };

  void lose(const std::set<int>& dead);
  void send(int to, steal_message message);
  [[nodiscard]] int living_at(int distance) const;
  void serve_lifelines();
  void set_lifelines(resources own_room);
  void ask(steal_message::type how, resources room);
  void take(std::vector<record> tasks);

  workload& work_;
  int self_;
  int size_;  // Of the living.
  std::set<int> dead_;
  sender send_;
  std::vector<int> neighbours_;
  std::vector<lifeline> lifelines_;
  std::minstd_rand random_;
  int tries_ = 0;
  bool asking_ = false;
  bool may_ask_ahead_ = false;
  bool on_lifelines_ = true;  // At the start there is nothing to steal.
  bool resting_ = false;
  std::atomic<std::uint64_t> messages_{0};
};

}  // namespace troupe::stealing
