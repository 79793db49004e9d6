#include <bit>
#include <charconv>
#include <chrono>
#include <cmath>

#include <fmt/format.h>

#include <troupe/candidate.hpp>
#include <troupe/task_kind.hpp>

#include "actors/job/spec/parameters.hpp"
#include "base/core/messages.hpp"
#include "base/core/resources.hpp"

namespace troupe {

namespace {

std::size_t position_of(const candidate& point, std::string_view name) {
  static const std::vector<variable> none;
  const std::vector<variable>& all = point.variables ? *point.variables : none;
  if (const variable* found = jobs::find_named(all, name))
    return static_cast<std::size_t>(found - all.data());
  base::refuse({}, "the search has no parameter {}{}", base::quote(name),
               base::suggest(name, jobs::names_of(all)));
}

}  // namespace

std::string variable::text(double coordinate) const {
  if (holds == type::choice)
    return choices.at(static_cast<std::size_t>(coordinate));
  return holds == type::integer ? fmt::to_string(std::llround(coordinate))
                                : fmt::to_string(coordinate);
}

double candidate::operator[](std::string_view name) const {
  const std::size_t at = position_of(*this, name);
  const variable& declared = (*variables)[at];
  if (declared.holds != variable::type::choice)
    return x.at(at);
  const std::string word = declared.text(x.at(at));
  double spelled = 0;
  const auto [end, problem] = std::from_chars(word.data(), word.data() + word.size(), spelled);
  if (problem != std::errc{} || end != word.data() + word.size()) {
    base::refuse(declared.where, "choice {} of '{}' is no number; read it as text",
                 base::quote(word), name);
  }
  return spelled;
}

std::string candidate::text(std::string_view name) const {
  const std::size_t at = position_of(*this, name);
  return (*variables)[at].text(x.at(at));
}

bool candidate::report(double score) const {
  if (!progress)
    return true;
  if (progress->pruned || !std::has_single_bit(++progress->steps))
    return !progress->pruned;
  const std::size_t rung = progress->scores.size();
  progress->scores.push_back(std::isnan(score) ? HUGE_VAL : terms->maximize ? -score : score);
  progress->pruned = rung < terms->cutoffs.size() && progress->scores.back() > terms->cutoffs[rung];
  return !progress->pruned;
}

evaluation::evaluation(double score, std::vector<double> limits)
    : value{score}, constraints{std::move(limits)} {
  if (std::isnan(value))
    *this = failed_with("the score is NaN");
  else if (std::ranges::any_of(constraints, [](double each) { return std::isnan(each); }))
    *this = failed_with("a constraint is NaN");
}

evaluation evaluation::failed_with(std::string cause) {
  evaluation result;
  result.reason = cause.empty() ? "no reason was given" : std::move(cause);
  std::ranges::replace_if(result.reason, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return result;
}

std::vector<evaluation> evaluator::operator()(std::span<const candidate> candidates,
                                              const std::atomic<bool>& cancelled) const {
  std::vector<candidate> watched{candidates.begin(), candidates.end()};
  for (candidate& each : watched) {
    if (each.terms)
      each.progress = std::make_shared<detail::trial_progress>();
  }
  const auto began = std::chrono::steady_clock::now();
  std::vector<evaluation> results;
  try {
    results = run(watched, cancelled);
  } catch (const input_error&) {
    throw;
  } catch (...) {
    if (base::machine_is_at_fault())
      throw;
    results.assign(candidates.size(), evaluation::failed_with(failure::current().message));
  }
  if (results.size() != candidates.size()) {
    base::fail("the objective gave {} evaluations for {} candidates", results.size(),
               candidates.size());
  }
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - began;
  for (std::size_t at = 0; at < results.size(); ++at) {
    evaluation& each = results[at];
    each = each.failed() ? evaluation::failed_with(std::move(each.reason))
                         : evaluation{each.value, std::move(each.constraints)};
    if (const auto& progress = watched[at].progress) {
      if (progress->pruned)
        each = watched[at].terms->maximize ? -progress->scores.back() : progress->scores.back();
      each.progress = std::move(*progress);
    }
    each.progress.seconds = taken.count() / static_cast<double>(results.size());
    each.number = candidates[at].number;
  }
  return results;
}

}  // namespace troupe
