#pragma once

#include <map>

#include <troupe/job_actor.hpp>
#include <troupe/outlet.hpp>

#include "actors/job/run/protocol.hpp"
#include "actors/job/run/run_state.hpp"

namespace troupe {

/// The streams of one job actor, and the rules for when it is at rest and when it is done.
class job_actor::wiring {
 public:
  explicit wiring(job_actor& self);

  /// The handlers behind ports and offloaded work.
  caf::message_handler handlers();

  /// Does whatever the last event allows: returns credit, generates, ends inputs and outputs.
  void advance();

  [[nodiscard]] std::size_t input_index(std::string_view name) const;
  [[nodiscard]] bool has_room() const;

  /// Notes offloaded work, and returns the ticket that its continuation must carry.
  std::uint64_t begin_work();

 private:
  friend job_actor;  // Its members for ports, holds and checkpoints are defined in wiring.cpp.

  using counter = std::shared_ptr<std::atomic<std::size_t>>;

  enum class stage { running, pausing, resting, saving };

  struct input {
    std::function<void(caf::message&)> on_batch;
    std::function<void()> on_end;
    std::size_t open_sources = 0;
    std::size_t resting_sources = 0;
    std::size_t open_batches = 0;
    bool ended = false;
  };

  /// A stream to one input of one actor, whose instances take turns.
  struct edge {
    std::uint32_t input = 0;
    std::vector<outlet> instances;
    std::size_t turn = 0;
    std::size_t reader = 0;
  };

  /// A batch whose handler, or the work that it offloaded, has not finished.
  struct open_batch {
    std::uint32_t input = 0;
    caf::response_promise credit;
    std::size_t users = 1;
  };

  void receive(std::uint32_t port, caf::message& batch);
  void release(open_batch& batch);
  void generate();
  void finish();
  template <class Atom>
  void mark_outputs();
  hold_token token_for(const counter& count);

  void pause();
  void save(const std::shared_ptr<jobs::part_writer>& part);
  void go_on();
  void advance_checkpoint();

  [[nodiscard]] std::string describe_waits() const;

  job_actor& self_;
  jobs::run_state& run_;
  const jobs::planned_actor& planned_;
  std::vector<input> inputs_;
  std::vector<std::vector<edge>> outputs_;
  std::vector<caf::response_promise> owed_credit_;
  std::deque<std::function<bool()>> generators_;
  std::function<void()> on_room_;
  std::shared_ptr<open_batch> current_batch_;
  std::map<std::uint64_t, std::shared_ptr<open_batch>> work_;
  std::uint64_t tickets_ = 0;
  counter holds_ = std::make_shared<counter::element_type>(0);

  stage stage_ = stage::running;
  counter step_holds_ = std::make_shared<counter::element_type>(0);  // On pausing or saving.
  std::function<void(hold_token)> on_pause_;
  std::function<void(checkpoint_writer)> on_save_;
  std::function<void()> on_go_on_;

  bool was_full_ = false;
  bool recheck_sent_ = false;
  bool done_ = false;
};

}  // namespace troupe
