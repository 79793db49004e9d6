#pragma once

#include <chrono>
#include <deque>
#include <map>

#include "cluster/protocol/credit_accounts.hpp"

namespace troupe::cluster {

/// Bounds the bytes that this rank has waiting for an actor of another rank. A message for which
/// there is no credit is *held* here, in order, and its sender may pause until it has left.
///
/// Paused senders can wait for each other in a ring. So a probe follows the chain of waits (Chandy,
/// Misra and Haas), and brings extra credit if it returns to its sender, or if the receiver is not
/// running and takes no messages. Memory grows only where the choice is deadlock.
class flow_control {
 public:
  /// This rank's credit with one actor. It must not move or end while it is congested.
  class window {
   public:
    window(address target, const flow_control& owner)
        : target_{target}, ceiling_{owner.plan_.share} {}

    /// Whether it holds messages.
    [[nodiscard]] bool is_congested() const { return congested_; }

    /// Whether the receiver has nothing of it to remember. Only for `messenger::progress`.
    [[nodiscard]] bool is_settled() const { return used_ == 0 && loan_ < 0 && !congested_; }

   private:
    friend flow_control;

    [[nodiscard]] bool is_full() const { return used_ >= ceiling_; }

    address target_;
    std::atomic<std::int64_t> used_{0};
    std::atomic<std::int64_t> ceiling_;
    std::int64_t loan_ = -1;  // Negative unless it counts as a borrower.
    std::int64_t extra_ = 0;
    std::int64_t used_at_sweep_ = -1;
    std::atomic<bool> congested_{false};
    bool settling_ = false;
  };

  /// Is destroyed once a held message has left, or has been dropped at shutdown.
  using receipt = std::shared_ptr<void>;

  /// What becomes of a message without credit.
  struct policy {
    std::uint64_t sender = 0;  ///< The local actor, or 0.
    bool is_exempt = false;    ///< It only waits for held messages of the same sender.
    std::function<receipt()> make_receipt{};
  };

  /// `find` gives the window for an actor, or null. It is called inside `messenger::progress`.
  flow_control(messenger& post, std::size_t mailbox_limit, credit_accounts::hooks callbacks,
               std::function<window*(address)> find);

  credit_accounts& accounts() { return accounts_; }

  /// Sends the frame if nothing is held and there is credit, or it costs nothing.
  bool try_send(window& to, frame& message, std::int64_t cost) {
    if (to.congested_ || (cost > 0 && to.is_full()))
      return false;
    to.used_ += cost;
    post_.send(to.target_.rank, message);
    return true;
  }

  /// Sends the frame or holds it. It does not block.
  void send(window& to, frame& message, std::int64_t cost, const policy& otherwise);

  /// The same, but blocks until the frame has left.
  void send_and_pause(window& to, frame& message, std::int64_t cost, std::uint64_t sender);

  /// Keeps the receipt until the sender's held messages have left.
  void keep_until_sent(std::uint64_t sender, const receipt& kept);

  /// Whether any message is held.
  [[nodiscard]] bool is_congested() const { return congested_; }

  /// Asks the receiver to return all credit once it has taken all messages, unless that was asked.
  /// Returns whether it sent anything. This and the next two are for `messenger::progress`.
  bool settle(window& unused);

  /// Settles if the window has a loan that it has not used since the last call.
  void return_idle_loan(window& any);

  /// Probes for the held messages that have long had no credit.
  void probe_congested();

  /// Drops the held messages, and holds no more.
  void close();

 private:
  using clock = std::chrono::steady_clock;

  struct probe;

  struct held_message {
    wire::packet sealed;  // Empty if only the receipt waits.
    std::int64_t cost = 0;
    std::uint64_t sender = 0;
    bool is_exempt = false;
    receipt kept;
  };

  struct backlog {
    std::deque<held_message> messages;
    std::unordered_map<std::uint64_t, std::size_t> by_sender;
    clock::time_point last_credit = clock::now();
    clock::time_point last_probe = last_credit;
  };

  void change_credit(address target, const std::function<void(window&)>& change);
  void follow(probe found);

  messenger& post_;
  credit_plan plan_;
  credit_accounts accounts_;
  std::function<window*(address)> find_;
  std::atomic<bool> congested_{false};

  std::mutex mutex_;  // Guards the rest.
  std::map<address, backlog> backlogs_;
  std::map<std::uint64_t, address> paused_;
  bool closed_ = false;
};

}  // namespace troupe::cluster
