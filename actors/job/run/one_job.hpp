#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <troupe/runtime.hpp>

namespace troupe::jobs {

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
