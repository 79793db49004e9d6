#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <troupe/error.hpp>

// What a search proposes, and what it gets back. <troupe/evaluate.hpp> has the messages that carry
// these between actors, and <troupe/task_kind.hpp> the named tasks that turn one into the other.

namespace troupe {

/// One of the named values that a search varies.
struct variable {
  enum class type : std::uint8_t { real, integer, choice };

  std::string name;
  type holds = type::real;
  double low = 0;  ///< Both bounds can be reached. A choice has none.
  double high = 0;
  std::vector<std::string> choices{};
  place where{};  ///< Where the user declared it.

  /// A coordinate as a choice, as digits, or as the shortest text that reads back the same.
  [[nodiscard]] std::string text(double coordinate) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(name, holds, low, high, choices, where);
  }
};

/// What a search and the kind `tasks` tell each other. Programs do not use this namespace.
namespace detail {

struct trial_terms {
  std::uint64_t objectives = 1;
  bool maximize = false;

  /// A trial stops if it reports a worse score than this at step 1, 2, 4, 8 and so on. The scores
  /// here and below are negated if the search maximizes.
  std::vector<double> cutoffs{};

  void serialize(auto& archive) { archive(objectives, maximize, cutoffs); }
};

struct trial_progress {
  std::uint64_t steps = 0;
  std::vector<double> scores{};  ///< At step 1, 2, 4, 8 and so on.
  bool pruned = false;
  double seconds = 0;

  void serialize(auto& archive) { archive(steps, scores, pruned, seconds); }
};

}  // namespace detail

/// A point to evaluate.
struct candidate {
  /// The value of a variable. That of a choice is the number that it spells, such as "32". Throws
  /// `input_error` if the name is unknown or the choice is no number.
  [[nodiscard]] double operator[](std::string_view name) const;

  /// The value as `variable::text` gives it. Throws `input_error` if the name is unknown.
  [[nodiscard]] std::string text(std::string_view name) const;

  /// Tells the score after a step of the work, such as an epoch. It returns false once a search
  /// with `prune` has given up on the candidate. The function should then return, and what it
  /// returns is ignored. One thread at a time.
  bool report(double score) const;  // NOLINT(modernize-use-nodiscard): counting steps is a use.

  std::uint64_t number = 0;  ///< Counts the search's evaluations.
  std::uint64_t seed = 0;    ///< For a random objective. It does not depend on ranks or threads.

  /// One coordinate for each variable. That of a choice is its position among the choices.
  std::vector<double> x{};
  std::shared_ptr<const std::vector<variable>> variables{};

  std::shared_ptr<const detail::trial_terms> terms{};
  std::shared_ptr<detail::trial_progress> progress{};  ///< Only while an `evaluator` has it.
};

/// A candidate's score, or why it has none. A number converts to one.
struct evaluation {
  evaluation() = default;

  /// A NaN among the numbers makes it a failed evaluation.
  evaluation(double score, std::vector<double> limits = {});

  static evaluation failed_with(std::string cause);

  [[nodiscard]] bool failed() const { return !reason.empty(); }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(number, value, constraints, reason);
  }

  std::uint64_t number = 0;  ///< The candidate's. A task's function may leave it out.
  double value = std::numeric_limits<double>::quiet_NaN();

  /// Each is met if it is at most 0. A search with several objectives takes the first of these for
  /// its second objective, and so on.
  std::vector<double> constraints;

  std::string reason;               ///< Why it failed, on one line, or empty.
  detail::trial_progress progress;  ///< It travels only in an `evaluation_batch`.
};

}  // namespace troupe
