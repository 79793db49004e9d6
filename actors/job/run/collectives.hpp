#pragma once

#include <vector>

#include "cluster/runtime/node.hpp"

namespace troupe::jobs {

/// Collective. Like `all_gather`, but if the job has failed on any rank, all throw. By then each
/// knows of that failure, so this exception is not taken for its cause.
template <class T>
std::vector<T> gather_or_fail(runtime& host, const T& mine) {
  cluster::node& node = cluster::node::of(host);
  std::vector<T> all;
  for (auto& [failed, theirs] : host.all_gather(std::pair{node.interrupted().load(), mine})) {
    if (failed) {
      node.wait([&] { return node.interrupted().load(); });
      throw error{"the job has failed"};
    }
    all.push_back(std::move(theirs));
  }
  return all;
}

}  // namespace troupe::jobs
