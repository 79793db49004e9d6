#pragma once

#include <map>

#include "cluster/protocol/messenger.hpp"
#include "cluster/protocol/rank_tree.hpp"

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

  explicit gatherer(messenger& post);

  void start(collective call, wire::packet mine, callback done);

 private:
  struct round {
    std::vector<share> shares;
    std::size_t contributors = 0;
    callback done;
  };

  void collect(std::uint64_t number, std::vector<share> shares);
  void finish(std::uint64_t number, std::vector<share> shares);

  messenger& post_;
  rank_tree tree_;
  std::mutex mutex_;
  std::uint64_t started_ = 0;
  std::map<std::uint64_t, round> rounds_;
};

}  // namespace troupe::cluster
