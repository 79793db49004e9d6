#pragma once

#include <atomic>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include <troupe/candidate.hpp>
#include <troupe/kind.hpp>

namespace troupe {

/// A task that is ready to evaluate candidates on one rank.
struct evaluator {
  /// Gives one evaluation for each candidate, in order. Several threads may be in it at once. A
  /// long one should return once `cancelled` is set. An `input_error` fails the job, and so does a
  /// lack of memory, threads or files. Any other exception fails these evaluations.
  std::function<std::vector<evaluation>(std::span<const candidate> candidates,
                                        const std::atomic<bool>& cancelled)>
      run;

  std::size_t batch = 1;  ///< The most candidates in one call.
  unsigned cores = 1;     ///< The pool slots that one call occupies.

  /// If set, it is called after each call of `run`, on the same thread. The job shows each distinct
  /// line once, however many calls and ranks give it.
  std::function<std::vector<std::string>()> warnings{};

  double gpus = 0;  ///< As in `task_options`, for one call.

  /// Calls `run` with at most `batch` candidates. Numbers the evaluations, and turns exceptions and
  /// NaNs into failed ones. Throws `input_error`, or `error` if `run` gives another count.
  [[nodiscard]] std::vector<evaluation> operator()(std::span<const candidate> candidates,
                                                   const std::atomic<bool>& cancelled) const;
};

/// A way to evaluate candidates that jobs can name: `task = { kind = "NAME", ... }`.
struct task_kind {
  std::string name;
  std::string help;
  std::vector<parameter> parameters{};

  /// Checks what no single parameter can, and that the task has a use for exactly these variables,
  /// before any work starts. Throws `input_error`.
  std::function<void(const settings&, const std::vector<variable>&)> check{};

  /// Called on each rank when the job starts. It must be quick, so load data at the first call.
  std::function<evaluator(const settings&)> prepare{};
};

/// Makes a task available to every job in this process. Throws `error` if the name is taken.
void register_task_kind(task_kind added);

/// The task kind of that name, or null. It stays valid until the process ends.
const task_kind* find_task_kind(std::string_view name);

/// The names of all task kinds, sorted.
std::vector<std::string> task_kind_names();

/// The value of a parameter of type `task`, with its kind looked up and its defaults added.
struct named_task {
  /// Throws `input_error`.
  explicit named_task(const value& table);

  const task_kind* type;
  settings parameters;
};

}  // namespace troupe
