#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include "actors/evolve/engines/status_text.hpp"
#include "actors/evolve/trials/trial.hpp"

namespace troupe::engines {

/// Tells an objective that fails at some points from one that has stopped working, as when a mount
/// goes missing. After many failures in a row, the best point is evaluated again, as a *probe*.
class failure_watch {
 public:
  explicit failure_watch(const search_space& space) : space_{&space} {}

  /// Call it in the order in which the algorithm learns.
  void count(const trial& finished) {
    const trial_result& result = *finished.result;
    if (result.is_success()) {
      in_a_row_ = 0;
    } else if (result.is_failure()) {
      ++in_a_row_;
      if (failures_++ == 0)
        first_ = failure_text(*space_, finished.number, finished.x, result.reason);
    }
  }

  /// An answer has come from the objective, and not from a record.
  void count_answer() { ++answers_; }

  [[nodiscard]] bool wants_probe(const search_status& now, bool ended) const {
    // A search that resumes just before its end has no room for a long run.
    const std::uint64_t enough = ended ? std::min(answers_, long_last_run) : long_run;
    return answers_ > 0 && has_working_point(now) && in_a_row_ >= enough;
  }

  /// Why the search cannot go on, or nothing.
  std::string judge_probe(const evaluation& answer, const best_point& best) {
    const std::uint64_t run = std::exchange(in_a_row_, 0);
    if (!answer.failed())
      return {};
    return fmt::format(
        "the objective no longer works: {} in a row failed, and so does the best point so far, "
        "which had given {}; {}",
        base::counted(run, "evaluation"), best.value,
        failure_text(*space_, best.id, best.x, answer.reason));
  }

  /// Whether so many have failed, with no success, that no more should start.
  [[nodiscard]] bool is_hopeless(const search_status& now) const {
    return !has_working_point(now) &&
           std::max(failures_, now.best.x.empty() ? now.failed : 0) >= most_first_failures;
  }

  /// Points that were left out hide from the log that all the others have failed. Throws `error`.
  void require_a_success(const search_status& now, bool ended) const {
    if (failures_ >= (ended ? 1 : most_first_failures) && !has_working_point(now)) {
      base::fail("all {} that met the constraints failed; {}",
                 base::counted(failures_, "evaluation"), first_);
    }
  }

  void save(const checkpoint_writer& out) const { out.save("failed_answers", failures_, first_); }

  void load(const checkpoint_reader& in) {
    if (!in.keys("failed_answers").empty())  // Not every checkpoint has them.
      in.load("failed_answers", failures_, first_);
  }

 private:
  /// Failures in a row that call for a probe: in the middle of a search, and at its end.
  static constexpr std::uint64_t long_run = 16;
  static constexpr std::uint64_t long_last_run = 8;

  static bool has_working_point(const search_status& now) {
    return !now.best.x.empty() && !(std::isinf(now.best.value) && now.best.violation != 0);
  }

  const search_space* space_;
  std::uint64_t failures_ = 0;
  std::string first_;
  std::uint64_t in_a_row_ = 0;
  std::uint64_t answers_ = 0;
};

}  // namespace troupe::engines
