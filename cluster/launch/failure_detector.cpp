#include "cluster/launch/failure_detector.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "cluster/launch/launcher.hpp"

namespace troupe::cluster {

namespace {

using namespace std::chrono_literals;
using seconds = std::chrono::duration<double>;

/// How long a listener leaves it to rank 0 to end the job.
constexpr int ticks_of_grace = 4;

std::chrono::steady_clock::duration tick_interval(seconds timeout) {
  return std::chrono::ceil<std::chrono::milliseconds>(std::min<seconds>(timeout / 10, 1s));
}

}  // namespace

failure_detector::failure_detector(MPI_Comm ranks, int rank, const cluster_layout& layout)
    : channel_{ranks, layout.survive > 0},
      rank_{rank},
      layout_{layout},
      size_{static_cast<int>(layout.node_of_rank.size())},
      next_{(rank + 1) % size_},
      previous_{(rank > 0 ? rank : size_) - 1},
      timeout_{layout.stall_timeout},
      interval_{tick_interval(timeout_)},
      promised_{layout.in_background[rank]},
      last_heard_{layout.in_background[previous_] ? here : away} {
  if (!promised_)
    return;
  thread_ = std::thread{[this] {
    pthread_setname_np(pthread_self(), "troupe.beat");
    for (wakeup_.wait_for(interval_); !stopping_; wakeup_.wait_for(interval_))
      tick();
  }};
}

failure_detector::~failure_detector() {
  stop_thread();
}

void failure_detector::stop_thread() {
  stopping_ = true;
  wakeup_.signal();
  if (thread_.joinable())
    thread_.join();
}

bool failure_detector::promise_to_poll(bool promised) {
  if (promised != promised_)
    channel_.send(next_, promised ? here : away);
  return std::exchange(promised_, promised);
}

void failure_detector::poll() {
  if (const clock::time_point now = clock::now(); now >= next_tick_) {
    next_tick_ = now + interval_;
    tick();
  }
}

void failure_detector::leave_out(lost_ranks dead) {
  const std::lock_guard lock{mutex_};
  dead_ = std::move(dead);
}

void failure_detector::mend_ring() {
  const std::lock_guard lock{mutex_};
  while (std::ranges::binary_search(dead_, next_))
    next_ = (next_ + 1) % size_;
  while (std::ranges::binary_search(dead_, previous_)) {
    previous_ = (previous_ + size_ - 1) % size_;
    last_heard_ = layout_.in_background[previous_] ? here : away;
    silent_ticks_ = 0;
    ticks_since_report_.reset();
  }
}

void failure_detector::tick() {
  mend_ring();
  if (promised_ && channel_.is_flushed())
    channel_.send(next_, here);
  ++silent_ticks_;
  // A word may be queued behind the transport's data, and one look moves only so much of that.
  for (int looks = 0; looks < (silent_ticks_ > 2 ? 32 : 1); ++looks)
    listen();
  if (ticks_since_report_) {
    if (++*ticks_since_report_ >= ticks_of_grace)
      end_job(previous_);
  } else if (last_heard_ == here && silent_ticks_ * interval_ >= timeout_ && calls_ > 0) {
    if (rank_ == 0)
      end_job(previous_);
    if (previous_ != 0)
      channel_.send(0, previous_);
    ticks_since_report_ = 0;
  }
}

void failure_detector::listen() {
  std::optional<int> reported;
  while (const std::optional<int> heard = channel_.receive()) {
    if (*heard >= 0) {
      reported = heard;
      continue;
    }
    if (*heard == ending) {
      ensure_mpirun_exits();
      // The launcher ends this rank first, unless the two are cut off from each other.
      std::this_thread::sleep_for(3s);
      exit_as_failed();
    }
    last_heard_ = static_cast<word>(*heard);
    silent_ticks_ = 0;
  }
  if (reported)
    end_job(*reported);
}

void failure_detector::end_job(int silent) {
  print_fatal_error(
      fmt::format("rank {} on {} has been silent for {:g} s, so it is stopped or cut off; ending "
                  "the job (runtime.stall_timeout sets the limit)",
                  silent, layout_.host_of_node.at(layout_.node_of_rank[silent]), timeout_.count()));
  ensure_mpirun_exits();
  // The others must not report this rank's end as one more stall.
  for (int other = 0; other < size_; ++other)
    if (other != rank_)
      channel_.send(other, ending);
  for (int polls = 0; polls < 200 && !channel_.is_flushed(); ++polls)
    std::this_thread::sleep_for(1ms);
  heartbeat_channel::abort_job();
}

void failure_detector::close() {
  stop_thread();
  promised_ = false;
  // The transport has then waited for all living ranks, and tells of no further deaths.
  if (layout_.survive > 0)
    return channel_.close();
  channel_.send(next_, closed);
  listen();
  // A rank that has reported a stall sees that through, since rank 0 may have ceased to listen.
  for (auto delay = 20us; last_heard_ != closed || !channel_.is_flushed() || ticks_since_report_;
       delay = std::min(2 * delay, 2000us)) {
    std::this_thread::sleep_for(delay);
    listen();
    poll();
  }
  channel_.close();
}

}  // namespace troupe::cluster
