#include "actors/evolve/trials/trial_engine.hpp"

#include <limits>

#include <troupe/random_stream.hpp>

namespace troupe::engines {

namespace {

std::uint64_t candidate_seed(std::uint64_t seed, std::uint64_t number) {
  constexpr std::uint8_t unused_phase = 0xff;
  return random_stream{{seed, 0, unused_phase}, number}();
}

std::unique_ptr<search::sampler> sampler_for(const problem& spec, std::size_t slots) {
  if (spec.objectives > 1)
    return search::pareto_sampler(spec.space, spec.options, spec.objectives, spec.async);
  if (spec.async)
    return search::stream_sampler(spec.space, spec.options, !spec.objective, slots);
  return search::generation_sampler(spec.space, spec.options, !spec.objective);
}

}  // namespace

trial_engine::trial_engine(const problem& spec, search_log& record, study& events,
                           trial_table& table, setup given)
    : problem_{spec},
      log_{record},
      study_{events},
      table_{table},
      setup_{given},
      variables_{std::make_shared<const std::vector<variable>>(spec.variables)},
      sampler_{sampler_for(spec, given.slots)} {}

void trial_engine::run_until(clock::time_point deadline) {
  do {
    has_work_ = breakdown_.empty() && (problem_.async ? step_in_a_stream() : step_in_generations());
  } while (has_work_ && !log_.is_full() && clock::now() < deadline);
}

bool trial_engine::step_in_generations() {
  if (open_.empty()) {
    if (!may_propose())
      return false;
    open_batch();
  } else if (unfinished_ == 0) {
    std::vector<const trial*> all;
    all.reserve(open_.size());
    for (const trial& each : open_)
      all.push_back(&each);
    learn(all);
  } else if (must_cut_short() && unanswered_ == 0) {
    cut_short();
  } else {
    return false;
  }
  return true;
}

bool trial_engine::step_in_a_stream() {
  if (is_replaying()) {
    replay_event();
  } else if (unfinished_ < setup_.slots && may_propose()) {
    open_batch();
  } else if (!open_.empty() && must_cut_short() && unanswered_ == 0) {
    cut_short();
  } else {
    return false;
  }
  return true;
}

void trial_engine::replay_event() {
  past_trials& past = study_.past;
  const std::optional<std::uint64_t> number = past.events.front();
  if (!number)
    open_batch();
  past.events.pop_front();
  if (number)
    finish(trial_at(*number), std::move(past.results.extract(*number).mapped()), false);
  // A run can be killed between the proposal of a point that needs no objective, and its result.
  if (!is_replaying() && !number)
    answer_without_asking({open_.back().x.data(), 1, problem_.space.size(), open_.back().number});
}

bool trial_engine::is_replaying() const {
  return problem_.async ? !study_.past.events.empty() : proposed_ < study_.past.points.size();
}

bool trial_engine::may_propose() const {
  if (sampler_->done() || was_cut_short_)
    return false;
  // Known points are all listed, whatever rule the first of them meet.
  return is_replaying() || proposed_ < problem_.known.size() ||
         (!log_.ended() && probe_ == probe::none && !failures_.is_hopeless(learned_));
}

bool trial_engine::ended() const {
  return log_.ended() && open_.empty() && probe_ == probe::none && breakdown_.empty() &&
         !may_propose();
}

/// A search ends with a result, so the wall time waits for the first evaluation that succeeds.
bool trial_engine::must_cut_short() const {
  return log_.out_of_time() && !status().best.x.empty();
}

void trial_engine::open_batch() {
  const auto recorded = std::span{study_.past.points};
  const point_batch points =
      sampler_->propose(recorded.subspan(std::min<std::size_t>(proposed_, recorded.size())));
  if (points.empty())
    throw input_error{"the study has more trials than its space has points"};
  widest_batch_ = std::max(widest_batch_, points.size());
  for (std::size_t row = 0; row < points.size(); ++row, ++proposed_, ++unfinished_) {
    open_.push_back({proposed_, {points[row].begin(), points[row].end()}});
    if (proposed_ >= recorded.size())
      study_.add_proposal(points[row]);
  }
  if (problem_.async && is_replaying())
    return;
  for (std::uint64_t number = points.first; number < proposed_ && !problem_.async; ++number) {
    if (auto result = study_.past.results.extract(number))
      finish(trial_at(number), std::move(result.mapped()), false);
  }
  answer_without_asking(points);
}

/// Finishes the points that are known, are a formula's, or break a constraint. The last spares a
/// costly objective those that cannot win, on which it may well fail.
void trial_engine::answer_without_asking(const point_batch& points) {
  std::vector<double> values(points.size(), problem_.options.maximize ? -HUGE_VAL : HUGE_VAL);
  std::vector<double> violations(points.size());
  formulas_.evaluate(points, values, violations);
  for (std::size_t row = 0; row < points.size(); ++row) {
    trial& asked = trial_at(points.first + row);
    if (asked.result)
      continue;
    if (asked.number < problem_.known.size()) {
      const known_result& known = problem_.known[asked.number];
      finish(asked, {known.values, std::max(violations[row], known.violation)}, true);
    } else if (problem_.objective || violations[row] != 0) {
      trial_result result{std::vector<double>(problem_.objectives, NAN), violations[row]};
      result.values[0] = values[row];
      finish(asked, std::move(result), true);
    }
  }
}

trial& trial_engine::trial_at(std::uint64_t number) {
  return open_.at(number + open_.size() - proposed_);
}

std::vector<candidate> trial_engine::take_candidates() {
  std::vector<candidate> taken;
  detail::trial_terms terms{problem_.objectives, problem_.options.maximize};
  if (problem_.prune && probe_ != probe::due)
    terms.cutoffs = pruner_.cutoffs();
  const auto shared = std::make_shared<const detail::trial_terms>(std::move(terms));
  const auto take = [&](std::uint64_t number, const std::vector<double>& point) {
    taken.push_back(
        {number, candidate_seed(problem_.options.seed, number), point, variables_, shared});
  };
  if (probe_ == probe::due) {
    probe_ = probe::sent;
    take(probed_.id, probed_.x);
    return taken;
  }
  if ((problem_.async && is_replaying()) || must_cut_short() || !breakdown_.empty())
    return taken;
  // What has been sent cannot be called back, so a search with a wall time sends little ahead.
  const std::size_t most =
      problem_.wall_time ? 2 * setup_.slots : std::numeric_limits<std::size_t>::max();
  for (sent_ = std::max(sent_, proposed_ - open_.size()); sent_ < proposed_ && unanswered_ < most;
       ++sent_) {
    if (const trial& next = trial_at(sent_); !next.result) {
      take(next.number, next.x);
      ++unanswered_;
    }
  }
  return taken;
}

void trial_engine::accept(const evaluation& answer) {
  has_work_ = true;
  if (!breakdown_.empty())
    return;
  if (probe_ == probe::sent && answer.number == probed_.id) {
    probe_ = probe::none;
    breakdown_ = failures_.judge_probe(answer, probed_);
    return breakdown_.empty() ? confirm_failures() : study_.withdraw_failures();
  }
  if (answer.number >= sent_ || answer.number + open_.size() < proposed_ ||
      trial_at(answer.number).result) {
    base::fail(
        "it got evaluation {} twice, or without asking; each evaluation needs its candidate's "
        "number",
        answer.number);
  }
  --unanswered_;
  busy_seconds_ += answer.progress.seconds;
  failures_.count_answer();
  finish(trial_at(answer.number), result_of(answer), true);
}

trial_result trial_engine::result_of(const evaluation& answer) const {
  const std::size_t further = problem_.objectives - 1;
  trial_result result{std::vector<double>(further + 1, NAN), 0, answer.reason, answer.progress};
  if (answer.failed())
    return result;
  if (answer.constraints.size() < further) {
    result.reason =
        fmt::format("it gave {} for {} objectives",
                    base::counted(answer.constraints.size() + 1, "number"), further + 1);
    return result;
  }
  result.values[0] = answer.value;
  std::copy_n(answer.constraints.begin(), further, result.values.begin() + 1);
  result.violation = total_violation(std::span{answer.constraints}.subspan(further));
  if (answer.progress.pruned)
    result.reason = fmt::format("pruned at step {} with {}", answer.progress.steps, answer.value);
  return result;
}

void trial_engine::finish(trial& running, trial_result result, bool is_news) {
  if (is_news)
    study_.add_result(running.number, result);
  // While a checkpoint would go back to before a failure, no later row may leave.
  if (result.is_success())
    confirm_failures();
  else if (result.is_failure() && setup_.checkpoints && problem_.needs_trials())
    log_.hold_rows(true);
  running.result = std::move(result);
  --unfinished_;
  if (problem_.async)
    learn(std::array{&std::as_const(running)});
}

void trial_engine::confirm_failures() {
  fallback_.reset();
  log_.hold_rows(false);
}

void trial_engine::learn(std::span<const trial* const> finished) {
  const auto is_failure = [](const trial* each) { return each->result->is_failure(); };
  if (setup_.checkpoints && !problem_.needs_trials() && !fallback_ &&
      std::ranges::any_of(finished, is_failure)) {
    fallback_.emplace(take_snapshot());
    log_.hold_rows(true);
  }
  std::vector<double> points;
  std::vector<double> values;
  std::vector<double> violations;
  for (const trial* each : finished) {
    const trial_result& result = *each->result;
    count_entry(each->entry(), problem_.options.maximize, learned_);
    log_.note_failure(each->entry());
    failures_.count(*each);
    if (problem_.prune && !result.is_failure())
      pruner_.add(result.progress);
    pruned_ += result.progress.pruned ? 1 : 0;
    steps_ += result.progress.steps;

    points.insert(points.end(), each->x.begin(), each->x.end());
    values.insert(values.end(), result.values.begin(), result.values.end());
    violations.push_back(result.violation);
    // A pruned trial counts with its last score, but must not draw the search to itself.
    const double best = learned_.best.value;
    if (result.progress.pruned &&
        (problem_.options.maximize ? values.back() > best : values.back() < best))
      values.back() = best;
  }
  sampler_->learn(points, values, violations);
  ++learned_.generations;
  list_finished();
  settle();
}

void trial_engine::list_finished() {
  for (; !open_.empty() && open_.front().result; open_.pop_front()) {
    log_.add(open_.front().entry());
    table_.add(open_.front());
  }
}

void trial_engine::settle() {
  if (!learned_.best.x.empty())
    log_.mark(learned_.evaluations, learned_.best.value);
  const bool all_in = open_.empty() && !is_replaying();
  // Failures tend to come sooner than successes, so there is hope while any trial is running.
  if (learned_.best.x.empty() && !all_in)
    return log_.update(learned_);
  try {
    const bool spent = learned_.evaluations == problem_.options.evaluations;
    log_.settle(learned_, spent ? "budget" : all_in && sampler_->done() ? "exhausted" : "");
    if (all_in)
      failures_.require_a_success(learned_, log_.ended());
  } catch (const error&) {
    study_.withdraw_failures();
    throw;
  }
  const bool at_end = log_.ended() && all_in;
  if (probe_ == probe::none && failures_.wants_probe(learned_, at_end)) {
    probe_ = probe::due;
    probed_ = learned_.best;
  } else if (at_end && probe_ == probe::none) {
    confirm_failures();
  }
}

void trial_engine::cut_short() {
  const bool more = status().evaluations > learned_.evaluations;
  learned_ = status();
  for (const trial& each : std::exchange(open_, {})) {
    if (!each.result)
      continue;
    log_.add(each.entry());
    table_.add(each);
    if (!problem_.async) {
      failures_.count(each);
      pruned_ += each.result->progress.pruned ? 1 : 0;
      steps_ += each.result->progress.steps;
    }
  }
  unfinished_ = 0;
  if (more)
    log_.mark(learned_.evaluations, learned_.best.value);
  log_.settle(learned_, "wall_time");
  failures_.require_a_success(learned_, true);
  was_cut_short_ = true;
  confirm_failures();
}

search_status trial_engine::status() const {
  search_status now = learned_;
  for (const trial& each : open_) {
    if (each.result && !problem_.async)
      count_entry(each.entry(), problem_.options.maximize, now);
  }
  return now;
}

}  // namespace troupe::engines
