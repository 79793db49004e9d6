#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "actors/evolve/trials/trial_engine.hpp"
#include "actors/job/run/run_state.hpp"

namespace troupe::engines {

/// A search of trials as a job's actor has it: the engine with its study, warm start and table, and
/// what the user should hear about them.
class trial_search {
 public:
  /// Adds the warm start to `spec`, and settles its algorithm. Throws `input_error`.
  trial_search(problem& spec, search_log& record, jobs::run_state& run, std::size_t actor);

  trial_engine& engine() { return *engine_; }
  [[nodiscard]] const trial_table& table() const { return *table_; }

  /// Such as "Going on from 40 trials in tune.study", with a newline, or nothing.
  [[nodiscard]] const std::string& history_line() const { return history_line_; }

  /// The warnings that have come up since the last call.
  std::vector<std::string> take_warnings();

  /// Call it when the engine has ended. It gives the further fields of the result.
  value::table conclude();

 private:
  void watch_slots();

  const problem& problem_;
  std::size_t slots_ = 1;
  study study_{problem_};
  std::shared_ptr<trial_table> table_;  // The report may ask when the actor is gone.
  std::optional<trial_engine> engine_;
  std::string history_line_;
  std::vector<std::string> warnings_;
  bool watches_slots_ = false;
  const clock::time_point began_ = clock::now();
};

}  // namespace troupe::engines
