#include "cluster/protocol/flow_control.hpp"

#include <future>
#include <utility>

namespace troupe::cluster {

using namespace std::chrono_literals;

namespace {

/// The time between probes doubles from the first to the second of these.
constexpr std::chrono::milliseconds first_probe = 10ms;
constexpr std::chrono::milliseconds rarest_probe = 500ms;

constexpr int most_hops = 4096;

}  // namespace

struct flow_control::probe {
  address origin;  ///< The paused sender, if there is one.
  address first;   ///< Whom it waits for.
  std::uint64_t at = 0;
  int hops = 0;

  void serialize(auto& archive) { archive(origin, first, at, hops); }
};

flow_control::flow_control(messenger& post, std::size_t mailbox_limit,
                           credit_accounts::hooks callbacks, std::function<window*(address)> find)
    : post_{post},
      plan_{mailbox_limit, post.size()},
      accounts_{post, plan_, std::move(callbacks)},
      find_{std::move(find)} {
  post_.on(frame_type::credit, [this](int from, wire::reader& in) {
    change_credit({in.get<std::uint64_t>(), from}, [&](window& changed) {
      const auto freed = in.get<std::int64_t>();
      changed.used_ -= freed;
      changed.extra_ = std::max<std::int64_t>(0, changed.extra_ - freed);
      changed.loan_ = in.get<std::int64_t>();
      changed.used_at_sweep_ = -1;
      changed.settling_ = false;
    });
  });
  post_.on_loss([this](int rank) {
    std::vector<backlog> dropped;  // Outlives the lock.
    const std::lock_guard lock{mutex_};
    std::erase_if(backlogs_, [&](auto& entry) {
      if (entry.first.rank == rank)
        dropped.push_back(std::move(entry.second));
      return entry.first.rank == rank;
    });
    congested_ = !backlogs_.empty();
  });
  post_.on(frame_type::probe, [this](int, wire::reader& in) {
    probe found;
    wire::read(in, found);
    follow(found);
  });
  post_.on(frame_type::extra_credit, [this](int, wire::reader& in) {
    address target;
    wire::read(in, target);
    change_credit(target, [this](window& changed) {
      if (changed.is_full()) {
        changed.extra_ +=
            changed.used_ - changed.ceiling_ + std::max<std::int64_t>(plan_.share / 2, 1 << 20);
      }
    });
  });
}

void flow_control::change_credit(address target, const std::function<void(window&)>& change) {
  window* const to = find_(target);
  if (to == nullptr)
    return;
  std::vector<receipt> done;  // Outlives the lock.
  const std::lock_guard lock{mutex_};
  change(*to);
  to->ceiling_ = plan_.share + std::max<std::int64_t>(0, to->loan_) + to->extra_;
  const auto found = backlogs_.find(target);
  if (found == backlogs_.end())
    return;
  backlog& held = found->second;
  held.last_credit = held.last_probe = clock::now();
  for (; !held.messages.empty(); held.messages.pop_front()) {
    held_message& next = held.messages.front();
    if (!next.is_exempt && to->is_full())
      return;
    to->used_ += next.cost;
    if (!next.sealed.body.empty())
      post_.send(target.rank, frame_type::message, std::move(next.sealed));
    if (--held.by_sender[next.sender] == 0)
      held.by_sender.erase(next.sender);
    done.push_back(std::move(next.kept));
  }
  backlogs_.erase(found);
  to->congested_ = false;
  congested_ = !backlogs_.empty();
}

void flow_control::send(window& to, frame& message, std::int64_t cost, const policy& otherwise) {
  const std::lock_guard lock{mutex_};
  if (closed_ || post_.is_lost(to.target_.rank) || try_send(to, message, cost))
    return;
  if (otherwise.is_exempt &&
      !(to.congested_ && backlogs_[to.target_].by_sender.contains(otherwise.sender))) {
    to.used_ += cost;
    return post_.send(to.target_.rank, message);
  }
  message.seal();
  backlog& held = backlogs_[to.target_];
  held.messages.push_back({message.take(), cost, otherwise.sender, otherwise.is_exempt,
                           otherwise.make_receipt ? otherwise.make_receipt() : nullptr});
  ++held.by_sender[otherwise.sender];
  to.congested_ = congested_ = true;
}

void flow_control::send_and_pause(window& to, frame& message, std::int64_t cost,
                                  std::uint64_t sender) {
  std::future<void> left;  // It is ready once its promise is gone.
  send(to, message, cost, {.sender = sender, .make_receipt = [&] {
                             auto promise = std::make_shared<std::promise<void>>();
                             left = promise->get_future();
                             paused_[sender] = to.target_;
                             return promise;
                           }});
  if (!left.valid())
    return;
  for (auto delay = first_probe; left.wait_for(delay) == std::future_status::timeout;
       delay = std::min(2 * delay, rarest_probe)) {
    post_.post(to.target_.rank, frame_type::probe,
               probe{{sender, post_.rank()}, to.target_, to.target_.id});
  }
  const std::lock_guard lock{mutex_};
  paused_.erase(sender);
}

void flow_control::keep_until_sent(std::uint64_t sender, const receipt& kept) {
  if (!congested_)
    return;
  const std::lock_guard lock{mutex_};
  for (auto& [target, held] : backlogs_) {
    if (const auto own = held.by_sender.find(sender); own != held.by_sender.end()) {
      ++own->second;
      held.messages.push_back({.sender = sender, .is_exempt = true, .kept = kept});
    }
  }
}

bool flow_control::settle(window& unused) {
  if (unused.is_settled() || std::exchange(unused.settling_, true))
    return false;
  post_.post(unused.target_.rank, frame_type::settle, unused.target_.id);
  return true;
}

void flow_control::return_idle_loan(window& any) {
  if (any.loan_ >= 0 && !any.congested_ &&
      std::exchange(any.used_at_sweep_, any.used_) == any.used_)
    settle(any);
}

void flow_control::probe_congested() {
  const clock::time_point now = clock::now();
  const std::lock_guard lock{mutex_};
  for (auto& [target, held] : backlogs_) {
    const clock::duration delay =
        std::clamp<clock::duration>(held.last_probe - held.last_credit, first_probe, rarest_probe);
    if (now - held.last_probe < delay)
      continue;
    held.last_probe = now;
    post_.post(target.rank, frame_type::probe, probe{{0, post_.rank()}, target, target.id});
  }
}

void flow_control::follow(probe found) {
  std::unique_lock lock{mutex_};
  const auto waits = paused_.find(found.at);
  const std::optional next = waits == paused_.end() ? std::nullopt : std::optional{waits->second};
  lock.unlock();
  const bool closes_ring = found.origin == address{found.at, post_.rank()};
  if (next ? closes_ring : found.hops == 0 && accounts_.is_stuck(found.at, found.origin.rank)) {
    post_.post(found.origin.rank, frame_type::extra_credit, found.first);
  } else if (next && ++found.hops < most_hops) {
    found.at = next->id;
    post_.post(next->rank, frame_type::probe, found);
  }
}

void flow_control::close() {
  std::map<address, backlog> dropped;  // Outlives the lock.
  const std::lock_guard lock{mutex_};
  closed_ = true;
  congested_ = false;
  dropped.swap(backlogs_);
}

}  // namespace troupe::cluster
