#pragma once

#include <chrono>
#include <optional>
#include <set>
#include <unordered_map>

#include "cluster/protocol/messenger.hpp"
#include "cluster/protocol/references.hpp"

namespace troupe::cluster {

/// How an actor's mailbox limit is divided. Every other rank has a share that it need not ask for,
/// and the rest is lent to the ranks that are sending.
struct credit_plan {
  credit_plan(std::size_t mailbox_limit, int ranks);

  std::int64_t share;
  std::int64_t to_lend;
};

/// The receiver's side of flow control: it returns credit as actors take their messages.
///
/// Only `consume` may be called outside `messenger::progress`.
class credit_accounts {
 public:
  /// The bytes that one rank has sent to one local actor. It lasts at least until all are consumed.
  class account {
    friend credit_accounts;

    address key_;  // The receiver's id and the sender's rank.
    std::int64_t received_ = 0;
    std::atomic<std::int64_t> returned_{0};
    std::atomic<std::int64_t> until_return_{0};  // Counts down from `step_`.
    std::int64_t step_ = 0;
    bool borrows_ = false;
    std::int64_t loan_ = 0;
    std::int64_t consumed_at_probe_ = -1;
    std::chrono::steady_clock::time_point unchanged_since_;
    bool reported_ = false;
  };

  struct hooks {
    std::function<bool(std::uint64_t actor)> is_running;
    std::function<void(const std::string&)> warn;
  };

  credit_accounts(messenger& post, credit_plan plan, hooks callbacks);

  /// A message has arrived.
  account& charge(std::uint64_t receiver, int from, std::int64_t cost);

  /// The receiver is done with a message.
  void consume(account& from, std::int64_t cost) {
    const address key = from.key_;  // The account may end as soon as this is counted.
    if (from.until_return_.fetch_sub(cost) <= cost)
      return_credit(key);
  }

  /// Whether the receiver is not running, and has long taken none of that rank's messages.
  bool is_stuck(std::uint64_t receiver, int from);

  /// Closes the drained accounts that their senders asked to settle, and those of receivers that
  /// are retired. Returns whether it sent anything.
  bool sweep(const std::function<bool(std::uint64_t receiver)>& is_retired);

 private:
  /// The loans from one actor's mailbox limit.
  struct lender {
    std::int64_t lent = 0;
    std::int64_t borrowers = 0;
  };

  static std::int64_t consumed(const account& from);
  void return_credit(address key);
  void renew(account& from);
  bool try_to_settle(address key);
  void close(const account& drained);

  messenger& post_;
  credit_plan plan_;
  hooks hooks_;
  account* last_charged_ = nullptr;
  std::set<address> settling_;

  std::mutex mutex_;  // Guards the loans and steps, and changes of these maps.
  std::unordered_map<address, account, address_hash> accounts_;
  std::unordered_map<std::uint64_t, lender> lenders_;
};

}  // namespace troupe::cluster
