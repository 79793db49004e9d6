#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <troupe/job.hpp>
#include <troupe/optimizer.hpp>

namespace troupe {

/// Registers the kind `evolve`. Calling it again does nothing.
void register_evolution_kinds();

/// A point and its score.
struct scored {
  /// A parameter's value. Throws `input_error` if the name is unknown or the value is a word.
  [[nodiscard]] double operator[](std::string_view name) const;

  /// A parameter's value as text. Throws `input_error` if the name is unknown.
  [[nodiscard]] std::string text(std::string_view name) const;

  double value = std::numeric_limits<double>::quiet_NaN();
  double violation = 0;          ///< Above 0 if the point does not meet the constraints.
  std::uint64_t evaluation = 0;  ///< The one that found it, counted from 0.
  troupe::value::table parameters;
};

/// Where a search stands after a generation.
struct search_status {
  best_point best;
  std::uint64_t evaluations = 0;
  std::uint64_t failed = 0;
  std::uint64_t generations = 0;
};

/// An actor of the kind `evolve`, for `job::add`. The members are the kind's parameters.
struct evolve {
  struct result {
    scored best;
    std::uint64_t evaluations = 0;
    std::uint64_t failed = 0;

    /// `budget`, `exhausted`, `target`, `stall`, `wall_time` or `predicate`.
    std::string stopped_by;
  };

  void describe(actor_spec& actor) const;
  static result read(const value::table& reports);

  search_space space;
  std::optional<std::uint64_t> evaluations{};

  /// The objective is one of these: an actor that serves "evaluate", such as `tasks`, or a formula.
  std::string evaluate{};
  std::string expr{};

  bool maximize = false;
  std::vector<std::string> constraints{};     ///< Comparisons, such as "a + b <= 1".
  std::vector<std::vector<double>> starts{};  ///< A choice is its position among the choices.

  search_algorithm algorithm = search_algorithm::automatic;
  std::optional<std::size_t> population{};
  std::size_t islands = 1;
  std::optional<std::size_t> migrate_every{};

  std::optional<double> target{};
  std::optional<std::uint64_t> stall{};
  std::optional<double> wall_time{};

  /// Ends the search by returning true. It is called after each generation, on the actor's rank and
  /// one thread at a time. It must be quick, and an exception from it fails the job.
  std::function<bool(const search_status&)> stop{};

  std::string csv{};
  bool summary = false;  ///< Prints the result on standard output, as `troupe evolve` does.

  bool async = false;
  bool prune = false;  ///< The objective calls `candidate::report` after each step.
  std::size_t objectives = 1;
  std::string front{};
  std::string study{};
  std::string warm_start{};
};

}  // namespace troupe
