#pragma once

#include <optional>
#include <string>
#include <utility>

#include <troupe/runtime.hpp>

namespace troupe::apps {

/// Collective. What `troupe doctor` prints, and the first GPU that failed its test, if any did.
std::pair<std::string, std::optional<failure>> examine_ranks(runtime& host, bool as_json);

}  // namespace troupe::apps
