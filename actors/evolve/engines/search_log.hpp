#pragma once

#include <chrono>
#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <troupe/checkpoint.hpp>

#include "actors/evolve/engines/problem.hpp"

namespace troupe::engines {

using clock = std::chrono::steady_clock;

/// A search in which nothing has succeeded gives up after this many failures. Where a tenth of the
/// points work, that many random ones all fail once in 850 searches.
inline constexpr std::uint64_t most_first_failures = 64;

/// A point and what came of it.
struct log_entry {
  std::uint64_t number = 0;
  std::span<const double> point;
  std::span<const double> values;  ///< One for each objective.
  double violation = 0;
  std::string_view reason{};  ///< Without one, it failed if a number is NaN.
  bool pruned = false;        ///< It has a reason and no value, but did not fail.

  [[nodiscard]] bool failed() const { return std::isunordered(values[0], violation); }
};

/// Adds an entry to the counts, and takes it as the best point if it is.
void count_entry(const log_entry& entry, bool maximize, search_status& into);

/// A point's cells in a row of CSV, after its further objectives if it has any.
std::string cells_of(const search_space& space, std::span<const double> further,
                     std::span<const double> point);

/// Text for the CSV file and items for the stream, in the order of evaluation.
struct pending_rows {
  std::string csv;
  std::uint64_t position = 0;  ///< Of the first item in the stream.
  std::vector<double> scores;
  std::vector<std::uint64_t> ids;
  std::vector<std::string> fields;
};

/// The account of a search, whatever runs it: what was evaluated, where it stands, and when it
/// ends. One thread at a time.
class search_log {
 public:
  search_log(const problem& spec, bool writes_csv, bool streams);

  /// Whether `add` needs to see every point.
  [[nodiscard]] bool lists_points() const { return writes_csv_ || streams_; }

  /// Whether a rule may end the search at a generation that does not depend on the clock.
  [[nodiscard]] bool may_end_early() const {
    return problem_.target || problem_.stall || problem_.stop;
  }

  /// Lists evaluated points.
  void add(const point_batch& points, std::span<const double> values,
           std::span<const double> violations);
  void add(const log_entry& entry);

  /// Keeps the entry as `first_failure` if it is that, even before it is listed.
  void note_failure(const log_entry& entry);

  /// Keeps a sparse history. Call it for each generation, before `settle`.
  void mark(std::uint64_t evaluations, double best_value);

  /// The history's evaluations, and the best value at each.
  [[nodiscard]] auto history() const {
    return std::pair{std::span{history_evaluations_}, std::span{history_values_}};
  }

  /// Takes the standing after a generation, and applies the rules that end a search. `spent` says
  /// why the algorithm cannot go on, if so. Throws `error` if every evaluation has failed, and
  /// there have been `most_first_failures` or there will be no more.
  void settle(const search_status& now, std::string_view spent);

  /// Takes the standing alone.
  void update(const search_status& now) { status_ = now; }

  [[nodiscard]] bool out_of_time() const;
  [[nodiscard]] bool ended() const { return !stopped_by_.empty(); }
  [[nodiscard]] const std::string& stopped_by() const { return stopped_by_; }
  [[nodiscard]] const search_status& status() const { return status_; }
  [[nodiscard]] double seconds() const;

  /// The first failed evaluation that `add` saw, its point and its reason, or nothing.
  [[nodiscard]] const std::string& first_failure() const { return first_failure_; }

  /// Such as `evaluation,value,a,b`.
  [[nodiscard]] std::string header() const;

  /// Whether so many rows wait that they should be taken before going on.
  [[nodiscard]] bool is_full() const;
  pending_rows take_rows();

  /// Keeps `take_rows` from giving any, while a checkpoint might still go back to before them.
  void hold_rows(bool held) { rows_held_ = held; }
  [[nodiscard]] bool has_rows() const {
    return !rows_held_ && !(rows_.csv.empty() && rows_.ids.empty());
  }

  [[nodiscard]] value::table reports() const;

  void save(const checkpoint_writer& out) const;
  void load(const checkpoint_reader& in);

  /// For a search that is replayed from its start: the time, and how far the stream has come.
  void save_position(const checkpoint_writer& out) const;
  void load_position(const checkpoint_reader& in);

 private:
  [[nodiscard]] std::string_view rule_met() const;

  const problem& problem_;
  bool writes_csv_;
  bool streams_;
  pending_rows rows_;
  bool rows_held_ = false;
  std::uint64_t items_to_skip_ = 0;  ///< The stream has had them before a resume.
  search_status status_;
  /// The evaluation that last did better. On a GPU, a later one that ties becomes the best point.
  std::uint64_t improved_at_ = 0;
  std::string stopped_by_;
  std::string first_failure_;
  std::vector<std::uint64_t> history_evaluations_;
  std::vector<double> history_values_;
  clock::time_point began_ = clock::now();
  double earlier_seconds_ = 0;
};

}  // namespace troupe::engines
