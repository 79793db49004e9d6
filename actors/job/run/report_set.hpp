#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include <troupe/settings.hpp>

namespace troupe::jobs {

/// What the instances of some ranks have reported.
struct report_set {
  using field = std::pair<std::size_t, std::string>;  ///< An actor's position, and a name.

  std::map<field, std::pair<std::size_t, value>> values;  ///< The first instance, and its value.
  std::map<field, std::int64_t> sums;
  bool used_cuda = false;
  int lost_ranks = 0;
  double seconds = 0;  ///< That of rank 0 stands.

  void add(const field& name, std::pair<std::size_t, value> reported) {
    const auto known = values.find(name);
    if (known == values.end() || reported.first <= known->second.first)
      values[name] = std::move(reported);
  }

  void merge(report_set& other) {
    for (auto& [name, theirs] : other.values)
      add(name, std::move(theirs));
    for (const auto& [name, share] : other.sums)
      sums[name] += share;
    used_cuda |= other.used_cuda;
    lost_ranks = std::max(lost_ranks, other.lost_ranks);
  }

  void serialize(auto& archive) { archive(values, sums, used_cuda, lost_ranks, seconds); }
};

}  // namespace troupe::jobs
