#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <vector>

namespace troupe::cluster {

/// The requests of this rank's actors that other ranks have yet to answer, so that they can fail
/// when such a rank dies. Any thread may use it.
template <class Requester>
class request_table {
 public:
  /// The requester's id on the wire, and the request's number. Several may share one.
  using key = std::pair<std::uint64_t, std::uint64_t>;

  /// Returns false, and adds nothing, if that rank is dead.
  bool add(key request, Requester requester, int rank) {
    const std::lock_guard lock{mutex_};
    if (dead_.contains(rank))
      return false;
    open_.insert({request, {std::move(requester), {rank}}});
    return true;
  }

  /// The request has been delegated, and so depends on one more rank. Call `take_lost` if that rank
  /// is dead.
  void add_rank(key request, int rank) {
    const std::lock_guard lock{mutex_};
    if (const auto found = open_.find(request); found != open_.end())
      found->second.ranks.push_back(rank);
  }

  void remove(key request) {
    typename entry_map::node_type removed;  // Outlives the lock.
    const std::lock_guard lock{mutex_};
    removed = open_.extract(request);
  }

  /// Removes the requests that depend on a dead rank.
  std::vector<Requester> take_lost(int rank) {
    std::vector<Requester> taken;
    const std::lock_guard lock{mutex_};
    dead_.insert(rank);
    std::erase_if(open_, [&](auto& each) {
      const bool is_lost = std::ranges::count(each.second.ranks, rank) > 0;
      if (is_lost)
        taken.push_back(std::move(each.second.requester));
      return is_lost;
    });
    return taken;
  }

  void clear() {
    entry_map removed;  // Outlives the lock.
    const std::lock_guard lock{mutex_};
    removed.swap(open_);
  }

 private:
  struct entry {
    Requester requester;
    std::vector<int> ranks;
  };

  using entry_map = std::multimap<key, entry>;

  std::mutex mutex_;
  entry_map open_;
  std::set<int> dead_;
};

}  // namespace troupe::cluster
