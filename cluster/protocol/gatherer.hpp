#pragma once

#include <map>
#include <optional>

#include "cluster/protocol/messenger.hpp"

namespace troupe::cluster {

/// The collective call that a rank is in. A later one outranks an earlier one: a rank that is
/// ending a run or leaving waits for the others, and their lesser calls fail.
enum class collective : std::uint8_t { gather, reduce, quiesce, end_run, leave };

/// A nonblocking all-gather or all-reduce, up and down the tree of the ranks. The n-th call on each
/// rank forms one round, and a rank is in one round at a time.
///
/// When a rank dies, the others start their round again in the mended tree, and shares count only
/// among ranks that know of the same deaths. They also pass on the last result again.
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

  explicit gatherer(messenger& post);

  void start(collective call, wire::packet mine, combiner combine, callback done);

  /// The number of the next round.
  [[nodiscard]] std::uint64_t rounds_started() const { return started_; }

  /// For the root after its last round, since it will not be there to mend the tree.
  void send_result_to_all();

 private:
  /// A round's number, and the deaths that its shares know of.
  using attempt = std::pair<std::uint64_t, lost_ranks>;

  struct collection {
    std::vector<share> shares;
    std::size_t children = 0;
  };

  struct own_part {
    share mine;
    combiner combine;
    callback done;
    bool is_sent = false;
  };

  // These need the mutex.
  void send_if_complete();
  void send_result(const std::vector<int>& ranks);

  void finish(std::uint64_t number, std::vector<share> shares);

  messenger& post_;
  std::atomic<std::uint64_t> started_{0};

  std::mutex mutex_;  // Guards the rest.
  lost_ranks lost_;
  rank_tree tree_;
  std::optional<own_part> current_;
  std::map<attempt, collection> collected_;
  std::uint64_t finished_ = 0;
  std::vector<share> result_;  // Of the last round, if ranks may die.
};

}  // namespace troupe::cluster
