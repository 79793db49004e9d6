#include "cluster/protocol/credit_accounts.hpp"

#include <limits>
#include <utility>

#include <fmt/format.h>

namespace troupe::cluster {

namespace {

constexpr std::chrono::seconds patience{2};

/// Credit returns in this many parts of a window.
constexpr std::int64_t returns_per_window = 4;

constexpr std::int64_t no_loan = -1;

}  // namespace

credit_plan::credit_plan(std::size_t mailbox_limit, int ranks) {
  const auto limit = static_cast<std::int64_t>(
      std::min<std::size_t>(mailbox_limit, std::numeric_limits<std::int64_t>::max() / 4));
  to_lend = ranks > 2 ? limit / 2 : 0;
  share = std::max<std::int64_t>(1, (limit - to_lend) / std::max(1, ranks - 1));
}

credit_accounts::credit_accounts(messenger& post, credit_plan plan, hooks callbacks)
    : post_{post}, plan_{plan}, hooks_{std::move(callbacks)} {
  post_.on(frame_type::settle, [this](int from, wire::reader& in) {
    const address key{in.get<std::uint64_t>(), from};
    if (!try_to_settle(key))
      settling_.insert(key);
  });
}

credit_accounts::account& credit_accounts::charge(std::uint64_t receiver, int from,
                                                  std::int64_t cost) {
  const address key{receiver, from};
  if (last_charged_ == nullptr || last_charged_->key_ != key) {
    const std::lock_guard lock{mutex_};
    const auto [found, is_new] = accounts_.try_emplace(key);
    last_charged_ = &found->second;
    if (is_new) {
      last_charged_->key_ = key;
      last_charged_->until_return_ = last_charged_->step_ = plan_.share / returns_per_window;
    }
  }
  account& charged = *last_charged_;
  charged.received_ += cost;
  if (plan_.to_lend > 0 && !charged.borrows_ &&
      charged.received_ - charged.returned_ > plan_.share / 2) {
    const std::lock_guard lock{mutex_};
    charged.borrows_ = true;
    ++lenders_[receiver].borrowers;
    renew(charged);
  }
  return charged;
}

std::int64_t credit_accounts::consumed(const account& from) {
  return from.returned_ + from.step_ - from.until_return_;
}

void credit_accounts::return_credit(address key) {
  const std::lock_guard lock{mutex_};
  const auto found = accounts_.find(key);
  if (found != accounts_.end() && found->second.until_return_ <= 0)
    renew(found->second);
}

/// Returns what was consumed, and moves the loan towards an equal part for each borrower.
void credit_accounts::renew(account& from) {
  const std::int64_t freed = consumed(from) - from.returned_;
  if (from.borrows_) {
    lender& source = lenders_[from.key_.id];
    // The sender may have spent all of its loan but what it gets back now.
    const std::int64_t loan = std::clamp(plan_.to_lend / source.borrowers, from.loan_ - freed,
                                         from.loan_ + plan_.to_lend - source.lent);
    source.lent += loan - std::exchange(from.loan_, loan);
  }
  const std::int64_t step = (plan_.share + from.loan_) / returns_per_window;
  from.returned_ += freed;
  from.until_return_ += freed + step - std::exchange(from.step_, step);
  post_.post(from.key_.rank, frame_type::credit, from.key_.id, freed,
             from.borrows_ ? from.loan_ : no_loan);
}

bool credit_accounts::is_stuck(std::uint64_t receiver, int from) {
  const bool is_running = hooks_.is_running(receiver);
  const auto now = std::chrono::steady_clock::now();
  std::unique_lock lock{mutex_};
  const auto found = accounts_.find({receiver, from});
  if (found == accounts_.end())
    return false;
  account& state = found->second;
  const std::int64_t so_far = consumed(state);
  lock.unlock();
  if (std::exchange(state.consumed_at_probe_, so_far) != so_far || is_running)
    state.unchanged_since_ = now;
  if (now - state.unchanged_since_ < patience)
    return false;
  if (!std::exchange(state.reported_, true))
    hooks_.warn(
        fmt::format("rank {}, actor {} takes no messages; to avoid a deadlock, rank {} may exceed "
                    "the mailbox limit",
                    post_.rank(), receiver, from));
  return true;
}

bool credit_accounts::try_to_settle(address key) {
  const std::lock_guard lock{mutex_};
  const auto found = accounts_.find(key);
  if (found == accounts_.end())
    return true;
  const account& asked = found->second;
  if (consumed(asked) < asked.received_)
    return false;
  post_.post(key.rank, frame_type::credit, key.id, asked.received_ - asked.returned_, no_loan);
  close(asked);
  accounts_.erase(found);
  return true;
}

void credit_accounts::close(const account& drained) {
  last_charged_ = nullptr;
  if (!drained.borrows_)
    return;
  lender& source = lenders_[drained.key_.id];
  source.lent -= drained.loan_;
  if (--source.borrowers == 0)
    lenders_.erase(drained.key_.id);
}

bool credit_accounts::sweep(const std::function<bool(std::uint64_t)>& is_retired) {
  const bool sent =
      std::erase_if(settling_, [this](address key) { return try_to_settle(key); }) > 0;
  const std::lock_guard lock{mutex_};
  std::erase_if(accounts_, [&](const auto& entry) {
    const auto& [key, each] = entry;
    const bool is_over = is_retired(key.id) && consumed(each) == each.received_;
    if (is_over)
      close(each);
    return is_over;
  });
  return sent;
}

}  // namespace troupe::cluster
