#pragma once

#include <chrono>
#include <condition_variable>
#include <map>

#include "cluster/protocol/messenger.hpp"

namespace troupe::cluster {

/// An actor anywhere in the runtime.
struct address {
  std::uint64_t id = 0;
  int rank = 0;

  auto operator<=>(const address&) const = default;

  void serialize(auto& archive) { archive(id, rank); }
};

/// Bounds the bytes that one rank has waiting for one actor of another rank, by pausing senders.
///
/// Paused senders can wait for each other in a ring. So a paused sender probes along the chain of
/// waits (Chandy, Misra and Haas), and gets extra credit if the probe returns to it, or if the
/// receiver is not running and takes no messages. Memory grows only where the choice is deadlock.
class flow_control {
 public:
  /// The sender's side.
  struct window {
    std::atomic<std::int64_t> used{0};
    std::atomic<std::int64_t> ceiling{0};

    [[nodiscard]] bool is_full() const { return used >= ceiling; }
  };

  /// The receiver's side.
  struct account {
    address key;  ///< The receiver's id and the sender's rank.
    std::atomic<std::int64_t> consumed{0};
    std::atomic<std::int64_t> returned{0};
    std::int64_t consumed_at_probe = -1;
    std::chrono::steady_clock::time_point unchanged_since;
    bool reported = false;
  };

  struct hooks {
    std::function<bool(std::uint64_t actor)> is_running;
    std::function<void(const std::string&)> warn;
  };

  flow_control(messenger& post, std::size_t window_size, hooks callbacks);

  std::shared_ptr<window> open_window(address target);

  /// The target has exited, so nobody waits for it any more.
  void close_window(address target);

  /// Blocks until the window has room. `sender` is the local actor that waits, or 0.
  void pause(window& full, address target, std::uint64_t sender);

  std::shared_ptr<account> account_of(std::uint64_t receiver, int from);
  void close_accounts(std::uint64_t receiver);

  /// The receiver is done with a message. Any thread may call this.
  void consume(account& from, std::int64_t cost);

 private:
  struct probe;

  void adjust_window(address target, const std::function<void(window&)>& change);
  void follow(probe found);
  bool is_stuck(std::uint64_t receiver, int from);

  messenger& post_;
  std::int64_t window_size_;
  hooks hooks_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<address, std::shared_ptr<window>> windows_;
  std::map<address, std::shared_ptr<account>> accounts_;
  std::map<std::uint64_t, address> paused_;
};

}  // namespace troupe::cluster
