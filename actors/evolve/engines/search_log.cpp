#include "actors/evolve/engines/search_log.hpp"

#include <cmath>
#include <iterator>

#include <fmt/compile.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "actors/evolve/engines/status_text.hpp"
#include "base/core/messages.hpp"
#include "base/formats/csv/cells.hpp"

namespace troupe::engines {

namespace {

void append_number(std::string& text, double number) {
  std::array<char, 32> digits;
  text.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), number));
}

std::string_view reason_of(const log_entry& entry) {
  if (!entry.reason.empty() || !entry.failed())
    return entry.reason;
  return std::isnan(entry.violation) ? "a constraint is NaN" : "the score is NaN";
}

}  // namespace

void count_entry(const log_entry& entry, bool maximize, search_status& into) {
  best_point& best = into.best;
  const double sign = maximize ? -1 : 1;
  ++into.evaluations;
  if (entry.failed()) {
    ++into.failed;
  } else if (!entry.pruned &&
             (best.x.empty() || std::pair{entry.violation, sign * entry.values[0]} <
                                    std::pair{best.violation, sign * best.value})) {
    best = {
        {entry.point.begin(), entry.point.end()}, entry.values[0], entry.violation, entry.number};
  }
}

std::string cells_of(const search_space& space, std::span<const double> further,
                     std::span<const double> point) {
  std::string cells;
  for (const double value : further) {
    if (!std::isnan(value))
      append_number(cells, value);
    cells += ',';
  }
  for (std::size_t at = 0; at < point.size(); ++at) {
    const search_parameter& each = space[at];
    if (at > 0)
      cells += ',';
    if (each.type == parameter_type::real || each.type == parameter_type::log)
      append_number(cells, point[at]);
    else
      cells += formats::as_csv_cell(each.format(point[at]));
  }
  return cells;
}

search_log::search_log(const problem& spec, bool writes_csv, bool streams)
    : problem_{spec}, writes_csv_{writes_csv}, streams_{streams} {}

void search_log::add(const point_batch& points, std::span<const double> values,
                     std::span<const double> violations) {
  for (std::size_t row = 0; row < points.size() && (lists_points() || first_failure_.empty());
       ++row) {
    const double violation = violations.empty() ? 0 : violations[row];
    if (lists_points() || std::isunordered(values[row], violation))
      add({points.first + row, points[row], values.subspan(row, 1), violation});
  }
}

void search_log::note_failure(const log_entry& entry) {
  if (entry.failed() && first_failure_.empty())
    first_failure_ = failure_text(problem_.space, entry.number, entry.point, reason_of(entry));
}

void search_log::add(const log_entry& entry) {
  note_failure(entry);
  if (!lists_points())
    return;
  const bool complete = !entry.failed() && !entry.pruned;
  const double value = entry.values[0];
  std::string cells = cells_of(problem_.space, entry.values.subspan(1), entry.point);
  if (writes_csv_) {
    std::string& csv = rows_.csv;
    csv += fmt::to_string(entry.number) + ',';
    // A point that another actor never saw, since it breaks a constraint, has no value.
    if (complete && (entry.violation == 0 || std::isfinite(value)))
      append_number(csv, value);
    csv.append(1, ',').append(cells).append(1, ',');
    if (complete)
      append_number(csv, entry.violation);
    csv.append(1, ',').append(formats::as_csv_cell(reason_of(entry))).append(1, '\n');
  }
  if (!streams_ || !complete || entry.violation != 0)
    return;
  if (items_to_skip_ > 0) {
    --items_to_skip_;
    return;
  }
  rows_.scores.push_back(value);
  rows_.ids.push_back(entry.number);
  rows_.fields.push_back(std::move(cells));
}

void search_log::mark(std::uint64_t evaluations, double best_value) {
  // Each entry is at least half as far again as the one before, except the last, which moves on.
  const std::size_t size = history_evaluations_.size();
  if (size < 2 || 2 * history_evaluations_[size - 1] >= 3 * history_evaluations_[size - 2]) {
    history_evaluations_.emplace_back();
    history_values_.emplace_back();
  }
  history_evaluations_.back() = evaluations;
  history_values_.back() = best_value;
}

void search_log::settle(const search_status& now, std::string_view spent) {
  if (now.failed == now.evaluations) {
    if (now.failed >= most_first_failures || !spent.empty() || out_of_time())
      base::fail("all {} so far have failed; {}", base::counted(now.failed, "evaluation"),
                 first_failure_);
    status_ = now;
    return;
  }
  if (now.best.value != status_.best.value || now.best.violation != status_.best.violation)
    improved_at_ = problem_.async ? now.evaluations - 1 : now.best.id;
  status_ = now;
  stopped_by_ = rule_met();
  if (!ended())
    stopped_by_ = spent;
  if (!ended() && out_of_time())
    stopped_by_ = "wall_time";
}

std::string_view search_log::rule_met() const {
  const best_point& best = status_.best;
  if (problem_.target && best.violation == 0 &&
      (problem_.options.maximize ? best.value >= *problem_.target : best.value <= *problem_.target))
    return "target";
  // A stream goes on taking results after that.
  if (stopped_by_ == "predicate" || (problem_.stop && problem_.stop(status_)))
    return "predicate";
  if (problem_.stall && status_.evaluations - improved_at_ > *problem_.stall)
    return "stall";
  return {};
}

bool search_log::out_of_time() const {
  return problem_.wall_time && seconds() >= *problem_.wall_time;
}

double search_log::seconds() const {
  return earlier_seconds_ + std::chrono::duration<double>{clock::now() - began_}.count();
}

std::string search_log::header() const {
  return fmt::format("evaluation,{},{}", fmt::join(problem_.objective_names(), ","),
                     fmt::join(problem_.space.names(), ","));
}

bool search_log::is_full() const {
  constexpr std::size_t most_bytes = std::size_t{1} << 20;
  constexpr std::size_t bytes_per_cell = 20;
  return rows_.csv.size() >= most_bytes ||
         rows_.ids.size() * (problem_.space.size() + 2) * bytes_per_cell >= most_bytes;
}

pending_rows search_log::take_rows() {
  if (rows_held_)
    return {.position = rows_.position};
  return std::exchange(rows_, {.position = rows_.position + rows_.ids.size()});
}

value::table search_log::reports() const {
  const best_point& best = status_.best;
  value::list point;
  value::table named;
  for (std::size_t at = 0; at < best.x.size(); ++at)
    point.push_back(named[problem_.space[at].name] = reported(problem_, at, best.x[at]));
  value::list history;
  for (std::size_t at = 0; at < history_values_.size(); ++at)
    history.emplace_back(value::list{history_evaluations_[at], history_values_[at]});
  // A value's integers end at 2^63, so a larger seed is text, as in a job file.
  const std::uint64_t seed = problem_.options.seed;
  return {{"best_value", best.value},
          {"best_x", std::move(point)},
          {"best_parameters", std::move(named)},
          {"best_violation", best.violation},
          {"best_evaluation", best.id},
          {"evaluations", status_.evaluations},
          {"failed", status_.failed},
          {"generations", status_.generations},
          {"history", std::move(history)},
          {"maximize", problem_.options.maximize},
          {"seed", std::in_range<std::int64_t>(seed) ? value{seed} : value{fmt::to_string(seed)}},
          {"stopped_by", stopped_by_}};
}

void search_log::save(const checkpoint_writer& out) const {
  const best_point& best = status_.best;
  out.save("ledger", best.x, best.value, best.violation, best.id, status_.evaluations,
           status_.failed, status_.generations, stopped_by_, first_failure_, history_evaluations_,
           history_values_, rows_.position, seconds());
  out.save("improved_at", improved_at_);
  out.save("rows", rows_.csv, rows_.scores, rows_.ids, rows_.fields);
}

void search_log::save_position(const checkpoint_writer& out) const {
  out.save("position", rows_.position, seconds());
}

void search_log::load_position(const checkpoint_reader& in) {
  in.load("position", rows_.position, earlier_seconds_);
  items_to_skip_ = rows_.position;
}

void search_log::load(const checkpoint_reader& in) {
  best_point& best = status_.best;
  in.load("ledger", best.x, best.value, best.violation, best.id, status_.evaluations,
          status_.failed, status_.generations, stopped_by_, first_failure_, history_evaluations_,
          history_values_, rows_.position, earlier_seconds_);
  improved_at_ = best.id;
  // Not every checkpoint has these.
  if (!in.keys("improved_at").empty())
    in.load("improved_at", improved_at_);
  if (!in.keys("rows").empty())
    in.load("rows", rows_.csv, rows_.scores, rows_.ids, rows_.fields);
}

}  // namespace troupe::engines
