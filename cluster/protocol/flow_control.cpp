#include "cluster/protocol/flow_control.hpp"

#include <limits>
#include <utility>

#include <fmt/format.h>

namespace troupe::cluster {

using namespace std::chrono_literals;

namespace {

constexpr auto probe_interval = 10ms;
constexpr auto patience = 2s;
constexpr int most_hops = 4096;

}  // namespace

struct flow_control::probe {
  address origin;  ///< The paused sender.
  address first;   ///< Whom it waits for.
  std::uint64_t at = 0;
  int hops = 0;

  void serialize(auto& archive) { archive(origin, first, at, hops); }
};

flow_control::flow_control(messenger& post, std::size_t window_size, hooks callbacks)
    : post_{post},
      window_size_{static_cast<std::int64_t>(window_size)},
      hooks_{std::move(callbacks)} {
  post_.on(frame_type::credit, [this](int from, wire::reader& in) {
    const address target{in.get<std::uint64_t>(), from};
    adjust_window(target, [this, bytes = in.get<std::int64_t>()](window& w) {
      w.ceiling = std::max(window_size_, w.ceiling - bytes);
      w.used -= bytes;
    });
  });
  post_.on(frame_type::probe, [this](int, wire::reader& in) {
    probe found;
    wire::read(in, found);
    follow(found);
  });
  post_.on(frame_type::extra_credit, [this](int, wire::reader& in) {
    address target;
    wire::read(in, target);
    adjust_window(target, [this](window& w) {
      if (w.is_full())
        w.ceiling = w.used + std::max<std::int64_t>(window_size_ / 2, 1 << 20);
    });
  });
}

std::shared_ptr<flow_control::window> flow_control::open_window(address target) {
  const std::lock_guard lock{mutex_};
  return windows_[target] = std::make_shared<window>(0, window_size_);
}

void flow_control::close_window(address target) {
  adjust_window(target, [&](window& w) {
    w.ceiling = std::numeric_limits<std::int64_t>::max();
    windows_.erase(target);
  });
}

void flow_control::adjust_window(address target, const std::function<void(window&)>& change) {
  const std::lock_guard lock{mutex_};
  if (const auto found = windows_.find(target); found != windows_.end()) {
    change(*found->second);
    changed_.notify_all();
  }
}

void flow_control::pause(window& full, address target, std::uint64_t sender) {
  std::unique_lock lock{mutex_};
  paused_[sender] = target;
  while (!changed_.wait_for(lock, probe_interval, [&] { return !full.is_full(); })) {
    lock.unlock();
    post_.post(target.rank, frame_type::probe, probe{{sender, post_.rank()}, target, target.id});
    lock.lock();
  }
  paused_.erase(sender);
}

void flow_control::follow(probe found) {
  std::unique_lock lock{mutex_};
  const auto waits = paused_.find(found.at);
  const std::optional next = waits == paused_.end() ? std::nullopt : std::optional{waits->second};
  lock.unlock();
  const bool closes_ring = found.origin == address{found.at, post_.rank()};
  if (next ? closes_ring : found.hops == 0 && is_stuck(found.at, found.origin.rank)) {
    post_.post(found.origin.rank, frame_type::extra_credit, found.first);
  } else if (next && ++found.hops < most_hops) {
    found.at = next->id;
    post_.post(next->rank, frame_type::probe, found);
  }
}

bool flow_control::is_stuck(std::uint64_t receiver, int from) {
  const auto state = account_of(receiver, from);
  const auto now = std::chrono::steady_clock::now();
  const std::int64_t consumed = state->consumed;
  if (std::exchange(state->consumed_at_probe, consumed) != consumed || hooks_.is_running(receiver))
    state->unchanged_since = now;
  if (now - state->unchanged_since < patience)
    return false;
  if (!std::exchange(state->reported, true))
    hooks_.warn(
        fmt::format("rank {}, actor {} takes no messages; to avoid a deadlock, rank {} may exceed "
                    "the mailbox limit",
                    post_.rank(), receiver, from));
  return true;
}

std::shared_ptr<flow_control::account> flow_control::account_of(std::uint64_t receiver, int from) {
  const address key{receiver, from};
  const std::lock_guard lock{mutex_};
  auto& found = accounts_[key];
  if (!found)
    found = std::make_shared<account>(key);
  return found;
}

void flow_control::close_accounts(std::uint64_t receiver) {
  const std::lock_guard lock{mutex_};
  accounts_.erase(accounts_.lower_bound({receiver, 0}),
                  accounts_.lower_bound({receiver, post_.size()}));
}

void flow_control::consume(account& from, std::int64_t cost) {
  const std::int64_t consumed = from.consumed += cost;
  for (std::int64_t returned = from.returned; consumed - returned > window_size_ / 4;)
    if (from.returned.compare_exchange_weak(returned, consumed))
      return post_.post(from.key.rank, frame_type::credit, from.key.id, consumed - returned);
}

}  // namespace troupe::cluster
