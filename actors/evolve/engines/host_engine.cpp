#include "actors/evolve/engines/host_engine.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "actors/evolve/engines/status_text.hpp"
#include "base/core/messages.hpp"

namespace troupe::engines {

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Failures in a row that call for a probe: in the middle of a search, and at its end.
constexpr std::uint64_t long_run = 16;
constexpr std::uint64_t long_last_run = 8;

/// A point that breaks a constraint is left out, with the worst value.
bool was_left_out(double value, double violation) {
  return std::isinf(value) && violation != 0;
}

/// Points that are worth handing to another thread: about 50 microseconds, in whole vectors.
std::size_t part_size(std::uint64_t work) {
  constexpr std::uint64_t steps = 250'000;
  constexpr std::uint64_t lanes = 8;
  return (steps / std::max<std::uint64_t>(work, 16) / lanes + 1) * lanes;
}

point_batch row_of(point_batch points, std::size_t row) {
  points.data += row * points.dimensions;
  points.first += row;
  points.count = 1;
  return points;
}

std::uint64_t candidate_seed(std::uint64_t seed, std::uint64_t number) {
  constexpr std::uint8_t unused_phase = 0xff;
  return random_stream{{seed, 0, unused_phase}, number}();
}

}  // namespace

host_engine::host_engine(const problem& spec, search_log& record, pool& threads,
                         const std::optional<device_options>& gpu)
    : problem_{spec},
      log_{record},
      search_{spec.space, spec.options},
      formulas_{spec, gpu},
      variables_{std::make_shared<const std::vector<variable>>(spec.variables)},
      loop_{threads,
            search_,
            as_function(),
            {.degree = gpu ? 1U : 0U,
             .part_size = gpu ? 0 : part_size(formulas_.work()),
             .on_batch = [this](const point_batch& points, std::span<const double> values,
                                std::span<const double> violations) {
               log_.add(points, values, violations);
             }}} {}

search_function host_engine::as_function() {
  if (problem_.constraints.empty()) {
    return [this](const point_batch& part, std::span<double> values) {
      evaluate_part(part, values, {});
    };
  }
  return [this](const point_batch& part, std::span<double> values, std::span<double> violations) {
    evaluate_part(part, values, violations);
  };
}

std::string_view host_engine::algorithm() const {
  return to_string(search_.algorithm());
}

void host_engine::open() {
  if (!now_.finished.empty())
    return;
  asked_ = search_.ask();
  now_.finished.assign(asked_.size(), 0);
  now_.values.resize(asked_.size());
  now_.violations.assign(asked_.size(), 0);
  now_.reasons.clear();
  next_ = 0;
  if (problem_.objective)
    return;
  // A costly objective is spared the points that cannot win, on which it may well fail.
  formulas_.evaluate(asked_, {}, now_.violations);
  for (std::size_t row = 0; row < asked_.size(); ++row) {
    now_.finished[row] = now_.violations[row] != 0 ? 1 : 0;
    now_.values[row] = problem_.options.maximize ? -infinity : infinity;
  }
}

void host_engine::run_until(clock::time_point deadline) {
  // Taking up a generation again passes over all of it, which in a huge one would fill a slice.
  constexpr std::chrono::nanoseconds least_per_point{100};
  deadline_ = std::max(deadline, clock::now() + least_per_point * std::ssize(now_.finished));
  advanced_ = false;
  try {
    do {
      open();
      loop_.step();
      settle();
    } while (!log_.ended() && !log_.is_full() && clock::now() < deadline);
  } catch (const slice_over&) {
    if (must_cut_short())
      cut_short();
  }
}

void host_engine::evaluate_part(const point_batch& part, std::span<double> values,
                                std::span<double> violations) {
  const std::size_t first = part.first - asked_.first;
  const std::span finished = std::span{now_.finished}.subspan(first, part.size());
  const std::span kept_values = std::span{now_.values}.subspan(first, values.size());
  const std::span kept_violations = std::span{now_.violations}.subspan(first, violations.size());
  if (std::ranges::count(finished, 0) > 0) {
    // `run_until` has looked at the clock for a generation's first part.
    if (first > 0 && advanced_.load(std::memory_order_relaxed) && clock::now() >= deadline_)
      throw slice_over{};
    formulas_.evaluate(part, kept_values, kept_violations);
    std::ranges::fill(finished, 1);
    advanced_.store(true, std::memory_order_relaxed);
  }
  std::ranges::copy(kept_values, values.begin());
  std::ranges::copy(kept_violations, violations.begin());
}

std::vector<candidate> host_engine::propose(std::size_t most) {
  std::vector<candidate> proposed;
  const auto add = [&](std::uint64_t number, std::span<const double> point) {
    proposed.push_back({number,
                        candidate_seed(problem_.options.seed, number),
                        {point.begin(), point.end()},
                        variables_});
    ++unanswered_;
  };
  if (needs_probe_) {
    if (is_idle())
      add(log_.status().best.id, log_.status().best.x);
    return proposed;
  }
  open();
  if (must_cut_short())
    return proposed;
  for (; next_ < asked_.size() && unanswered_ < most; ++next_) {
    if (now_.finished[next_] == 0)
      add(asked_.first + next_, asked_[next_]);
  }
  return proposed;
}

void host_engine::accept(const evaluation& answer) {
  if (needs_probe_ && !is_idle() && answer.number == log_.status().best.id)
    return accept_probe(answer);
  const std::uint64_t row = answer.number - asked_.first;
  if (now_.finished.empty() || row >= next_ || now_.finished[row] != 0) {
    base::fail(
        "it got evaluation {} twice, or without asking; each evaluation needs its candidate's "
        "number",
        answer.number);
  }
  now_.finished[row] = 1;
  --unanswered_;
  now_.values[row] = answer.failed() ? std::numeric_limits<double>::quiet_NaN() : answer.value;
  now_.violations[row] = total_violation(answer.constraints);
  ++answers_;
  if (answer.failed())
    now_.reasons[answer.number] = answer.reason;
  else
    drop_fallback();
}

void host_engine::accept_probe(const evaluation& answer) {
  --unanswered_;
  if (answer.failed()) {
    const best_point& best = log_.status().best;
    breakdown_ = fmt::format(
        "the objective no longer works: {} in a row failed, and so does the best point so far, "
        "which had given {}; {}",
        base::counted(failures_in_a_row_, "evaluation"), best.value,
        failure_text(problem_.space, best.id, best.x, answer.reason));
    return;
  }
  needs_probe_ = false;
  failures_in_a_row_ = 0;
  drop_fallback();
}

void host_engine::drop_fallback() {
  fallback_.reset();
  log_.hold_rows(false);
}

bool host_engine::conclude() {
  if (now_.finished.empty() || unanswered_ > 0)
    return false;
  const bool complete = next_ == now_.finished.size();
  if (!complete && !must_cut_short())
    return false;
  if (keeps_fallback_ && !now_.reasons.empty() && !fallback_) {
    fallback_.emplace(take_snapshot());
    log_.hold_rows(true);
  }
  count_failed_answers();
  if (complete) {
    log_.add(asked_, now_.values, now_.violations, now_.reasons);
    search_.tell(now_.values, now_.violations);
    settle();
  } else {
    cut_short();
  }
  require_a_working_objective();
  // A search that resumes just before its end has no room for a long run.
  const std::uint64_t enough =
      log_.ended() ? std::clamp<std::uint64_t>(answers_, 1, long_last_run) : long_run;
  needs_probe_ = has_working_point() && failures_in_a_row_ >= enough;
  if (log_.ended() && !needs_probe_)
    drop_fallback();
  return true;
}

/// The optimizer's count also has the points whose constraint is NaN, which were never asked about.
void host_engine::count_failed_answers() {
  if (failed_answers_ == 0 && !now_.reasons.empty()) {
    const auto& [number, reason] = *now_.reasons.begin();
    first_failed_answer_ =
        failure_text(problem_.space, number, asked_[number - asked_.first], reason);
  }
  failed_answers_ += now_.reasons.size();
  for (std::size_t row = 0; row < now_.finished.size(); ++row) {
    if (now_.reasons.contains(asked_.first + row))
      ++failures_in_a_row_;
    else if (now_.finished[row] != 0 && !was_left_out(now_.values[row], now_.violations[row]))
      failures_in_a_row_ = 0;
  }
}

bool host_engine::has_working_point() const {
  const best_point& best = log_.status().best;
  return !best.x.empty() && !was_left_out(best.value, best.violation);
}

/// Points that were left out hide from the log that all the others have failed.
void host_engine::require_a_working_objective() const {
  if (failed_answers_ >= (log_.ended() ? 1 : most_first_failures) && !has_working_point()) {
    base::fail("all {} that met the constraints failed; {}",
               base::counted(failed_answers_, "evaluation"), first_failed_answer_);
  }
}

void host_engine::settle() {
  now_.finished.clear();
  told_.best = search_.best();
  told_.evaluations = search_.evaluations();
  told_.failed = search_.failures();
  told_.generations = search_.generations();
  if (!told_.best.x.empty())
    log_.mark(told_.evaluations, told_.best.value);
  const bool spent = told_.evaluations == problem_.options.evaluations;
  log_.settle(told_, spent ? "budget" : search_.done() ? "exhausted" : "");
}

/// A search ends with a result, so the wall time waits for the first evaluation that succeeds.
bool host_engine::must_cut_short() const {
  return log_.out_of_time() && !status().best.x.empty();
}

void host_engine::cut_short() {
  const search_status end = status();
  for (std::size_t row = 0; row < now_.finished.size(); ++row) {
    if (now_.finished[row] != 0)
      log_.add(row_of(asked_, row), {&now_.values[row], 1}, {&now_.violations[row], 1},
               now_.reasons);
  }
  now_.finished.clear();
  if (end.evaluations > log_.status().evaluations)
    log_.mark(end.evaluations, end.best.value);
  log_.settle(end, "wall_time");
}

search_status host_engine::status() const {
  search_status now = log_.status();
  best_point& best = now.best;
  const double sign = problem_.options.maximize ? -1 : 1;
  for (std::size_t row = 0; row < now_.finished.size(); ++row) {
    if (now_.finished[row] == 0)
      continue;
    ++now.evaluations;
    if (std::isnan(now_.values[row]) || std::isnan(now_.violations[row])) {
      ++now.failed;
    } else if (best.x.empty() || std::pair{now_.violations[row], sign * now_.values[row]} <
                                     std::pair{best.violation, sign * best.value}) {
      const std::span<const double> point = asked_[row];
      best = {
          {point.begin(), point.end()}, now_.values[row], now_.violations[row], asked_.first + row};
    }
  }
  return now;
}

host_engine::snapshot host_engine::take_snapshot() const {
  return {log_, search_.save(), now_, asked_.first, failed_answers_, first_failed_answer_};
}

void host_engine::save(const checkpoint_writer& out) {
  snapshot saved = fallback_ ? *fallback_ : take_snapshot();
  // Failures that no success has followed are tried again, and after a breakdown all of them.
  auto& [finished, values, violations, reasons] = saved.current;
  for (std::size_t row = finished.size(); row-- > 0 && !reasons.empty();) {
    if (reasons.erase(saved.first + row) > 0)
      finished[row] = 0;
    else if (finished[row] != 0 && !was_left_out(values[row], violations[row]) &&
             breakdown_.empty())
      break;
  }
  out.save("optimizer", saved.search);
  out.save("generation", finished, values, violations, reasons);
  out.save("failed_answers", saved.failed_answers, saved.first_failed_answer);
}

void host_engine::load(const checkpoint_reader& in) {
  std::string bytes;
  in.load("optimizer", bytes);
  search_.load(bytes);
  if (!in.keys("failed_answers").empty())  // Not every checkpoint has them.
    in.load("failed_answers", failed_answers_, first_failed_answer_);
  in.load("generation", now_.finished, now_.values, now_.violations, now_.reasons);
  if (now_.finished.empty())
    return;
  asked_ = search_.ask();
  const char* const misfit = "the checkpoint's evaluations do not fit its generation";
  for (const std::size_t size :
       {now_.finished.size(), now_.values.size(), now_.violations.size()}) {
    if (size != asked_.size())
      throw input_error{misfit};
  }
  for (const auto& [number, reason] : now_.reasons) {
    if (number - asked_.first >= asked_.size())
      throw input_error{misfit};
  }
}

}  // namespace troupe::engines
