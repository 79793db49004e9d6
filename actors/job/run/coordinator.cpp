#include "actors/job/run/coordinator.hpp"

#include <caf/send.hpp>
#include <cereal/types/set.hpp>
#include <fmt/format.h>

#include "actors/job/run/collectives.hpp"
#include "base/core/messages.hpp"

namespace troupe::jobs {

namespace {

using namespace std::chrono_literals;

constexpr auto between_exchanges = 1s;
constexpr auto between_ticks = 250ms;

/// A signal handler can set a flag but wake nobody.
constexpr std::chrono::duration<double> between_polls = 20ms;

}  // namespace

void coordinator::watch(const local_instances& actors) {
  deadlock_detector stuck{run_, actors};
  for (bool last_chance = false;;) {
    wait_for_event(last_chance, !stuck.is_suspicious());
    const rank_status all = exchange_status(stuck);
    if (all.done)
      return;
    const bool stopping = all.stopping();
    if (!stopping)
      order_.advance(all.holding_up);
    if (stopping && (last_chance || checkpoints_ == nullptr))
      stop(all);
    if (!stopping && !all.checkpoint_due)
      continue;
    const clock::time_point begun = clock::now();
    if (checkpoints_->take(actors, stopping) && stopping)
      stop(all);
    last_checkpoint_ = clock::now();
    between_checkpoints_ = checkpoint_interval(run_.options, last_checkpoint_ - begun);
    stuck.overlook_checkpoint();
    // A job that can no longer be saved is mostly about to end.
    last_chance = stopping;
  }
}

void coordinator::rank_status::add(rank_status& other) {
  done &= other.done;
  checkpoint_due |= other.checkpoint_due;
  out_of_time |= other.out_of_time;
  asked_to_stop |= other.asked_to_stop;
  if (pending_failure.empty())
    pending_failure = other.pending_failure;
  holding_up.merge(other.holding_up);
}

coordinator::rank_status coordinator::local_status() const {
  const job_options& options = run_.options;
  const clock::time_point now = clock::now();
  std::unique_lock lock{run_.mutex};
  std::string pending_failure = run_.pending_failure;
  lock.unlock();
  return {
      .done = run_.unfinished == 0 && order_.all_started(),
      .checkpoint_due = checkpoints_ != nullptr && now - last_checkpoint_ >= between_checkpoints_,
      .out_of_time = options.time_limit && now - started_ >= *options.time_limit,
      .asked_to_stop = options.stop != nullptr && *options.stop,
      .pending_failure = std::move(pending_failure),
      .holding_up = order_.holding_up()};
}

void coordinator::wait_for_event(bool only_for_the_end, bool ticking) {
  cluster::local_rank& here = cluster::local_rank::of(run_.host);
  const clock::time_point next_exchange = clock::now() + between_exchanges;
  const auto poll_interval = std::min(between_polls, between_checkpoints_);
  const bool must_poll =
      checkpoints_ != nullptr || run_.options.time_limit || run_.options.stop != nullptr;
  const auto is_over = [&] {
    return run_.unfinished == 0 || here.interrupted() ||
           order_.holding_up().size() < last_holding_up_.size();
  };
  while (!here.wait(is_over, must_poll ? poll_interval : between_ticks) &&
         clock::now() < next_exchange) {
    const rank_status mine = local_status();
    if (!only_for_the_end && (mine.checkpoint_due || mine.stopping()))
      return;
    if (ticking && clock::now() - last_tick_ >= between_ticks) {
      last_tick_ = clock::now();
      send_ticks();
    }
  }
}

void coordinator::send_ticks() const {
  std::unique_lock lock{run_.mutex};
  const std::vector<caf::actor_addr> ticked = run_.ticked;
  lock.unlock();
  for (const caf::actor_addr& each : ticked)
    caf::anon_send(caf::actor_cast<tick_receiver>(each), tick_atom::value);
}

coordinator::rank_status coordinator::exchange_status(deadlock_detector& stuck) {
  const rank_status mine = local_status();
  last_holding_up_ = mine.holding_up;
  const auto [all, readings] =
      reduce_or_fail(run_.host, std::pair{mine, stuck.read()}, [](auto& into, auto& other) {
        into.first.add(other.first);
        into.second.add(other.second);
      });
  if (!all.done && all.pending_failure.empty())
    stuck.judge(readings);
  return all;
}

void coordinator::stop(const rank_status& cause) const {
  const bool saved = checkpoints_ != nullptr && checkpoints_->has_checkpoint();
  const std::string advice =
      saved ? "; --resume goes on from the checkpoint in " + run_.options.checkpoint : "";
  if (!cause.pending_failure.empty())
    throw error{cause.pending_failure + advice};
  const char* const why = cause.asked_to_stop ? "on request" : "at its time limit";
  if (!saved)
    base::fail("the job stopped {}, with no checkpoint", why);
  throw stopped{fmt::format("the job stopped {}{}", why, advice)};
}

}  // namespace troupe::jobs
