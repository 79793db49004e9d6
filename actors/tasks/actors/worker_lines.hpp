#pragma once

// The lines of JSON between Troupe and a worker. docs/guides/tuning.md describes them.

#include <optional>
#include <string>

#include <troupe/candidate.hpp>

namespace troupe::stealing {

inline constexpr std::size_t longest_worker_line = std::size_t{1} << 20;

/// With its newline.
std::string trial_line(const candidate& point);

/// One of the three has a meaning.
struct worker_reply {
  std::optional<double> step_score{};
  std::optional<evaluation> result{};
  std::string fault{};  ///< What is wrong with the line, which this quotes.
};

worker_reply read_reply(const std::string& line, const candidate& point);

}  // namespace troupe::stealing
