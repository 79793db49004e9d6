#pragma once

#include <deque>
#include <mutex>
#include <string>
#include <vector>

#include "actors/evolve/trials/pareto_front.hpp"
#include "actors/job/report/exhibit.hpp"

namespace troupe::engines {

/// What a search shows of its trials: the latest ones, and the front. Any thread may use it.
class trial_table {
 public:
  /// Only a table that is `shown` in a report keeps the trials.
  trial_table(const problem& spec, bool shown);

  void add(const trial& finished);

  [[nodiscard]] std::size_t front_size() const;

  /// The front's rows of CSV, without a header.
  [[nodiscard]] std::string front_rows() const;

  [[nodiscard]] std::vector<report::exhibit> exhibits(const std::string& actor) const;

 private:
  [[nodiscard]] report::exhibit listing(const std::string& actor) const;

  const search_space space_;
  const std::vector<std::string> objectives_;
  const bool shown_;

  mutable std::mutex mutex_;  // Guards the rest.
  std::deque<trial> latest_;
  pareto_front front_;
};

}  // namespace troupe::engines
