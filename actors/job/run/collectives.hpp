#pragma once

#include <algorithm>
#include <map>
#include <set>

#include <troupe/runtime.hpp>

#include "cluster/protocol/local_rank.hpp"

namespace troupe::jobs {

/// Collective. Like `local_rank::all_reduce`, but if the job has failed on any rank, all throw. By
/// then each knows of that failure, so this exception is not taken for its cause.
template <class T, class Merge>
T reduce_or_fail(runtime& host, const T& mine, Merge merge) {
  cluster::local_rank& here = cluster::local_rank::of(host);
  auto [failed, all] =
      here.all_reduce(std::pair{here.interrupted().load(), mine}, [&](auto& into, auto& other) {
        into.first |= other.first;
        merge(into.second, other.second);
      });
  if (failed) {
    here.wait([&] { return here.interrupted().load(); });
    throw error{"the job has failed"};
  }
  return std::move(all);
}

/// Collective. Each rank builds the job for itself, and ranks with different jobs would hang.
inline void require_one_job(runtime& host, const std::string& description) {
  using lowest_ranks = std::map<std::size_t, int>;  // By the hash of their job.
  const lowest_ranks jobs = cluster::local_rank::of(host).all_reduce(
      lowest_ranks{{std::hash<std::string>{}(description), host.rank()}},
      [](lowest_ranks& into, const lowest_ranks& other) {
        for (const auto& [job, rank] : other)
          into[job] = into.contains(job) ? std::min(into[job], rank) : rank;
      });
  std::set<int> ranks;
  for (const auto& [job, rank] : jobs)
    ranks.insert(rank);
  if (ranks.size() > 1) {
    throw input_error{"ranks 0 and " + std::to_string(*std::next(ranks.begin())) +
                      " have different jobs; give all the same settings"};
  }
}

}  // namespace troupe::jobs
