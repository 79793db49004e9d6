#pragma once

#include <map>

#include "cluster/protocol/messenger.hpp"

namespace troupe::cluster {

/// The collective call that a rank is in. A later one outranks an earlier one: a rank that is
/// ending a run or leaving waits for the others, and their lesser calls fail.
enum class collective : std::uint8_t { gather, quiesce, end_run, leave };

/// A nonblocking all-gather. The n-th call on each rank forms one round.
class gatherer {
 public:
  struct share {
    int rank = 0;
    collective call = collective::gather;
    wire::packet data;

    void serialize(auto& archive) { archive(rank, call, data.body, data.attachments); }
  };

  /// Gets one share for each rank, in rank order. It runs inside `messenger::progress`.
  using callback = std::function<void(std::vector<share>)>;

  explicit gatherer(messenger& post) : post_{post}, tree_{post.rank(), post.size()} {
    const auto route = [this](frame_type type, auto step) {
      post_.on(type, [this, step](int, wire::reader& in) {
        std::uint64_t number = 0;
        std::vector<share> shares;
        wire::read(in, number, shares);
        (this->*step)(number, std::move(shares));
      });
    };
    route(frame_type::gather_up, &gatherer::collect);
    route(frame_type::gather_down, &gatherer::finish);
  }

  void start(collective call, wire::packet mine, callback done) {
    std::unique_lock lock{mutex_};
    const std::uint64_t number = started_++;
    rounds_[number].done = std::move(done);
    lock.unlock();
    collect(number, {{post_.rank(), call, std::move(mine)}});
  }

 private:
  struct round {
    std::vector<share> shares;
    std::size_t contributors = 0;
    callback done;
  };

  void collect(std::uint64_t number, std::vector<share> shares) {
    std::unique_lock lock{mutex_};
    round& current = rounds_[number];
    std::ranges::move(shares, std::back_inserter(current.shares));
    if (++current.contributors <= tree_.children.size())
      return;
    shares = std::move(current.shares);
    lock.unlock();
    std::ranges::sort(shares, {}, &share::rank);
    if (tree_.is_root)
      post_.post(0, frame_type::gather_down, number, shares);
    else
      post_.post(tree_.parent, frame_type::gather_up, number, shares);
  }

  void finish(std::uint64_t number, std::vector<share> shares) {
    for (const int child : tree_.children)
      post_.post(child, frame_type::gather_down, number, shares);
    std::unique_lock lock{mutex_};
    const auto finished = rounds_.extract(number);
    lock.unlock();
    finished.mapped().done(std::move(shares));
  }

  messenger& post_;
  rank_tree tree_;
  std::mutex mutex_;
  std::uint64_t started_ = 0;
  std::map<std::uint64_t, round> rounds_;
};

}  // namespace troupe::cluster
