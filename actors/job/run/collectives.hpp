#pragma once

#include <algorithm>
#include <vector>

#include <troupe/runtime.hpp>

#include "cluster/protocol/local_rank.hpp"

namespace troupe::jobs {

/// Collective. Like `all_gather`, but if the job has failed on any rank, all throw. By then each
/// knows of that failure, so this exception is not taken for its cause.
template <class T>
std::vector<T> gather_or_fail(runtime& host, const T& mine) {
  cluster::local_rank& here = cluster::local_rank::of(host);
  std::vector<T> all;
  for (auto& [failed, theirs] : host.all_gather(std::pair{here.interrupted().load(), mine})) {
    if (failed) {
      here.wait([&] { return here.interrupted().load(); });
      throw error{"the job has failed"};
    }
    all.push_back(std::move(theirs));
  }
  return all;
}

/// Collective. Each rank builds the job for itself, and ranks with different jobs would hang.
inline void require_one_job(runtime& host, const std::string& description) {
  const std::vector<std::size_t> all = host.all_gather(std::hash<std::string>{}(description));
  const auto odd = std::ranges::find_if(all, [&](std::size_t each) { return each != all[0]; });
  if (odd != all.end()) {
    throw input_error{"ranks 0 and " + std::to_string(odd - all.begin()) +
                      " have different jobs; give all the same settings"};
  }
}

}  // namespace troupe::jobs
