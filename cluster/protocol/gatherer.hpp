#pragma once

#include <map>

#include "cluster/protocol/messenger.hpp"

namespace troupe::cluster {

/// The collective call that a rank is in. A later one outranks an earlier one: a rank that is
/// ending a run or leaving waits for the others, and their lesser calls fail.
enum class collective : std::uint8_t { gather, reduce, quiesce, end_run, leave };

/// A nonblocking all-gather or all-reduce, up and down the tree of the ranks. The n-th call on each
/// rank forms one round.
class gatherer {
 public:
  struct share {
    int rank = 0;
    collective call = collective::gather;
    wire::packet data;

    void serialize(auto& archive) { archive(rank, call, data.body, data.attachments); }
  };

  /// Makes one value of two. The grouping and the order follow the tree.
  using combiner = std::function<wire::packet(const wire::packet&, const wire::packet&)>;

  /// Gets the shares in rank order, inside `messenger::progress`. Those that were combined count as
  /// one, under the lowest of their ranks.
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

  void start(collective call, wire::packet mine, combiner combine, callback done) {
    std::unique_lock lock{mutex_};
    const std::uint64_t number = started_++;
    rounds_[number].combine = std::move(combine);
    rounds_[number].done = std::move(done);
    lock.unlock();
    collect(number, {{post_.rank(), call, std::move(mine)}});
  }

  /// The number of the next round.
  [[nodiscard]] std::uint64_t rounds_started() const { return started_; }

 private:
  struct round {
    std::vector<share> shares;
    std::size_t contributors = 0;
    combiner combine;
    callback done;
  };

  /// Folds into the first share, which is this rank's, those from the same call. One that cannot be
  /// read stays apart, so that the callers get to see it.
  static void combine_shares(std::vector<share>& shares, const combiner& combine) {
    share& own = shares.front();
    const auto is_taken_in = [&](const share& other) {
      try {
        if (other.call == own.call)
          own.data = combine(own.data, other.data);
        return other.call == own.call;
      } catch (const std::exception&) {
        return false;
      }
    };
    shares.erase(std::remove_if(shares.begin() + 1, shares.end(), is_taken_in), shares.end());
  }

  void collect(std::uint64_t number, std::vector<share> shares) {
    std::unique_lock lock{mutex_};
    round& current = rounds_[number];
    std::ranges::move(shares, std::back_inserter(current.shares));
    if (++current.contributors <= tree_.children.size())
      return;
    shares = std::move(current.shares);
    const combiner combine = std::move(current.combine);
    lock.unlock();
    std::ranges::sort(shares, {}, &share::rank);
    if (combine)
      combine_shares(shares, combine);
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
  std::atomic<std::uint64_t> started_{0};
  std::map<std::uint64_t, round> rounds_;
};

}  // namespace troupe::cluster
