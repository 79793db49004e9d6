#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <utility>

#include "cluster/protocol/messenger.hpp"

namespace troupe::cluster {

/// Detects the moment when no rank is busy and no frame is in flight.
///
/// Rank 0 sends waves through the tree. A rank adds its counts of sent and received frames when it
/// is idle. Two waves in a row with the same, balanced totals prove that nothing happened between
/// them (Mattern's four-counter method). A death starts the waves afresh, and a rank adds to a wave
/// only if it knows of the same deaths as rank 0 did.
class quiescence {
 public:
  /// A barrier's release starts more work, so an `end` also waits for every barrier. And it waits
  /// until no rank has anything left to sweep.
  enum class purpose : std::uint8_t { barrier, end };

  /// `sweep` lets go of unused actors, and returns whether it found any.
  quiescence(messenger& post, std::function<bool()> is_idle, std::function<bool()> sweep)
      : post_{post},
        tree_{post.rank(), post.size()},
        is_idle_{std::move(is_idle)},
        sweep_{std::move(sweep)} {
    post_.on(frame_type::quiet_request, [this](int from, wire::reader& in) {
      requests_.push_back({from, in.get<purpose>(), in.get<std::uint64_t>(), wave_.number + 1});
      pause_ = {};
      next_wave_ = {};
    });
    post_.on(frame_type::quiet_answer, [this](int, wire::reader& in) {
      std::unique_lock lock{mutex_};
      const auto asked = callbacks_.extract(in.get<std::uint64_t>());
      lock.unlock();
      asked.mapped()();
    });
    post_.on(frame_type::wave_down, [this](int, wire::reader& in) {
      wave next;
      wire::read(in, next);
      if (next.number > wave_.number)
        begin_wave(std::move(next));
    });
    post_.on(frame_type::wave_up, [this](int, wire::reader& in) {
      if (in.get<std::uint64_t>() != wave_.number)
        return;
      total_.sent += in.get<std::uint64_t>();
      total_.received += in.get<std::uint64_t>();
      ++replies_;
    });
    post_.on_loss([this](int) {
      lost_ = post_.lost();
      previous_.reset();
      // Another rank's wave may be one that knew of this death earlier.
      in_wave_ &= post_.rank() != root();
    });
    post_.on_progress([this] { return step(); });
  }

  /// Calls `done`, inside `messenger::progress`, after a quiet moment later than this call.
  /// Any thread of any one rank may ask.
  void await(purpose why, std::function<void()> done) {
    std::unique_lock lock{mutex_};
    const std::uint64_t token = tokens_++;
    callbacks_[token] = std::move(done);
    lock.unlock();
    post_.post(root(), frame_type::quiet_request, why, token);
  }

 private:
  using clock = std::chrono::steady_clock;

  struct counts {
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
    bool operator==(const counts&) const = default;
  };

  struct request {
    int rank = 0;
    purpose why = purpose::end;
    std::uint64_t token = 0;
    std::uint64_t first_wave = 0;
  };

  struct wave {
    std::uint64_t number = 0;
    bool sweeping = false;
    lost_ranks lost;

    void serialize(auto& archive) { archive(number, sweeping, lost); }
  };

  /// A rank that has lost rank 0 is on its own.
  [[nodiscard]] int root() const { return post_.is_lost(0) ? post_.rank() : 0; }

  bool step() {
    if (!in_wave_ && !requests_.empty() && clock::now() >= next_wave_)
      begin_wave({wave_.number + 1, may_be_last(), lost_});
    const auto is_own_turn = [this] {
      return in_wave_ && replies_ == tree_.children.size() && wave_.lost == lost_;
    };
    if (is_own_turn() && is_idle_() && !(wave_.sweeping && sweep_())) {
      in_wave_ = false;
      total_.sent += post_.sent();
      total_.received += post_.received();
      if (tree_.is_root)
        end_wave();
      else
        post_.post(tree_.parent, frame_type::wave_up, wave_.number, total_.sent, total_.received);
    }
    return is_own_turn() || (!in_wave_ && !requests_.empty());
  }

  [[nodiscard]] purpose next_served() const {
    return std::ranges::min(requests_, {}, &request::why).why;
  }

  /// Whether the next wave can answer an `end`.
  [[nodiscard]] bool may_be_last() const {
    return previous_ && previous_->sent == previous_->received && next_served() == purpose::end &&
           std::ranges::min(requests_, {}, &request::first_wave).first_wave <= wave_.number;
  }

  void begin_wave(wave next) {
    wave_ = std::move(next);
    tree_ = {post_.rank(), post_.size(), wave_.lost};
    in_wave_ = true;
    replies_ = 0;
    total_ = {};
    for (const int child : tree_.children)
      post_.post(child, frame_type::wave_down, wave_);
  }

  void end_wave() {
    const bool balanced = total_.sent == total_.received;
    if (std::exchange(previous_, total_) == total_ && balanced) {
      const purpose served = next_served();
      std::erase_if(requests_, [&](const request& waiting) {
        const bool due = waiting.why == served && waiting.first_wave < wave_.number;
        if (due)
          post_.post(waiting.rank, frame_type::quiet_answer, waiting.token);
        return due;
      });
      return;
    }
    // While work goes on, waves grow rare.
    next_wave_ = clock::now() + pause_;
    pause_ = std::min<clock::duration>(2 * pause_ + std::chrono::microseconds{20},
                                       std::chrono::milliseconds{10});
  }

  messenger& post_;
  rank_tree tree_;
  std::function<bool()> is_idle_;
  std::function<bool()> sweep_;

  std::mutex mutex_;  // Guards these two. The rest is only touched inside `progress`.
  std::map<std::uint64_t, std::function<void()>> callbacks_;
  std::uint64_t tokens_ = 0;

  bool in_wave_ = false;
  wave wave_;
  lost_ranks lost_;
  std::size_t replies_ = 0;
  counts total_;

  // Rank 0 only.
  std::vector<request> requests_;
  std::optional<counts> previous_;
  clock::duration pause_{};
  clock::time_point next_wave_;
};

}  // namespace troupe::cluster
