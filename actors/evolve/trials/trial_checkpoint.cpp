// A checkpoint of a `trial_engine`. One in plain generations saves its state, which does not grow
// with the trials. Any other saves its study, and replays that.

#include "actors/evolve/trials/trial_engine.hpp"

namespace troupe::engines {

trial_engine::snapshot trial_engine::take_snapshot() const {
  return {log_, sampler_->save(), open_, failures_, steps_};
}

void trial_engine::save(const checkpoint_writer& out) {
  if (problem_.needs_trials()) {
    log_.save_position(out);
    return study_.save(out);
  }
  snapshot saved = fallback_ ? *fallback_ : take_snapshot();
  // Failures that no success has followed are tried again, and after a breakdown all of them.
  for (std::size_t row = saved.open.size(); row-- > 0;) {
    std::optional<trial_result>& result = saved.open[row].result;
    if (result && result->is_failure())
      result.reset();
    else if (result && result->is_success() && breakdown_.empty())
      break;
  }
  open_generation stored;
  for (const trial& each : saved.open) {
    const trial_result result = each.result.value_or(trial_result{{0}});
    stored.finished.push_back(each.result ? 1 : 0);
    stored.values.push_back(result.values[0]);
    stored.violations.push_back(result.violation);
    if (result.is_failure())
      stored.reasons[each.number] = result.reason;
    saved.steps += result.progress.steps;
  }
  saved.record.save(out);
  out.save("optimizer", saved.search);
  stored.save(out);
  saved.failures.save(out);
  out.save("steps", saved.steps);
}

void trial_engine::load(const checkpoint_reader& in) {
  if (problem_.needs_trials()) {
    log_.load_position(in);
    return study_.load(in);
  }
  log_.load(in);
  learned_ = log_.status();
  proposed_ = learned_.evaluations;
  std::string bytes;
  in.load("optimizer", bytes);
  sampler_ = search::generation_sampler(problem_.space, problem_.options, true, bytes);
  failures_.load(in);
  if (!in.keys("steps").empty())  // Not every checkpoint has them.
    in.load("steps", steps_);
  open_generation stored;
  stored.load(in);
  if (stored.finished.empty())
    return;
  const point_batch asked = sampler_->propose({});
  stored.require_fit(asked);
  proposed_ = asked.first;
  for (std::size_t row = 0; row < asked.size(); ++row) {
    trial& added =
        open_.emplace_back(proposed_++, std::vector(asked[row].begin(), asked[row].end()));
    if (stored.finished[row] != 0)
      added.result = {{stored.values[row]}, stored.violations[row], stored.reasons[added.number]};
    else
      ++unfinished_;
  }
}

}  // namespace troupe::engines
