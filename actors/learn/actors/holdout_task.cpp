// The task kind `learn.holdout`: a candidate is some of the learner's settings.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>

#include <fmt/format.h>

#include "actors/job/spec/parameters.hpp"
#include "actors/learn/actors/kinds.hpp"
#include "actors/learn/actors/parameters.hpp"
#include "actors/learn/actors/parsed_data.hpp"
#include "actors/learn/broker/broker_parameters.hpp"
#include "actors/learn/model/model_table.hpp"
#include "actors/learn/training/pass_tracker.hpp"
#include "actors/learn/training/score_keeper.hpp"
#include "base/core/messages.hpp"

namespace troupe::learn {

namespace {

using type = parameter::type;

void add_except(std::vector<parameter>& to, std::vector<parameter> from,
                std::initializer_list<std::string_view> unwanted) {
  for (parameter& each : from) {
    if (std::ranges::count(unwanted, each.name) == 0)
      to.push_back(std::move(each));
  }
}

/// What a search may vary. Scores on different held-out examples could not be compared.
const std::vector<parameter>& tunable() {
  static const std::vector<parameter> all = [] {
    std::vector<parameter> found;
    add_except(found, model_parameters(), {"shards", "delay", "rule"});
    add_except(found, broker_parameters(),
               {"predictions", "raw_predictions", "holdout_period", "holdout_off",
                "holdout_blank_lines", "holdout_after", "progress", "auc", "window"});
    return found;
  }();
  return all;
}

std::vector<parameter> task_parameters() {
  std::vector<parameter> all;
  add_except(all, reader_parameters(),
             {"cache", "kill_cache", "cache_folder", "cache_file", "compressed"});
  jobs::find_named(all, "data")->help =
      "The examples: files that all ranks see; plain, gzip or zstd";
  all.push_back({.name = "memory",
                 .holds = type::integer,
                 .help = "MiB of parsed examples that each rank may keep",
                 .fallback = 2048,
                 .least = 1,
                 .most = 1 << 30,
                 .free_on_resume = true});
  const std::vector<parameter> of_broker = broker_parameters();
  all.push_back(*jobs::find_named(of_broker, "holdout_period"));
  all.back().help = "One example in this many is predicted but not learned";
  all.push_back(*jobs::find_named(of_broker, "holdout_blank_lines"));
  all.insert(all.end(), tunable().begin(), tunable().end());
  return all;
}

const parameter& parameter_for(const variable& varied) {
  if (const parameter* found = jobs::find_named(tunable(), varied.name))
    return *found;
  base::refuse(varied.where, "task 'learn.holdout' cannot tune {}{}", base::quote(varied.name),
               base::suggest(varied.name, jobs::names_of(tunable())));
}

/// A coordinate with the type of its parameter, if it can have that.
value as_setting(const variable& varied, double coordinate) {
  const type wanted = parameter_for(varied).holds;
  const std::string text = varied.text(coordinate);
  if (wanted == type::boolean && (text == "true" || text == "false"))
    return text == "true";
  if (wanted != type::integer && wanted != type::real)
    return text;
  const double number = number_from(varied.name, text);
  const bool whole =
      wanted == type::integer && number == std::floor(number) && std::abs(number) < 1e18;
  return whole ? value{static_cast<std::int64_t>(number)} : value{number};
}

/// The settings of one training run.
struct trial {
  /// Throws `input_error`, which is a `setting_error` if settings conflict.
  trial(const settings& fixed, const std::vector<variable>& variables, std::span<const double> x) {
    value::table keys;
    for (const parameter& each : tunable()) {
      if (fixed.given(each.name))
        keys[each.name] = fixed.at(each.name);
    }
    for (std::size_t at = 0; at < variables.size(); ++at) {
      const variable& varied = variables[at];
      // The empty choice leaves a setting out.
      if (!varied.text(x[at]).empty())
        (keys[varied.name] = as_setting(varied, x[at])).where = varied.where;
    }
    const settings all = jobs::check_parameters(tunable(), keys, "task 'learn.holdout'", {});
    model = model_settings::from(given_settings(all));
    selection = selection_in(given_settings(all));
    if (model.ftrl && all.given("decay_learning_rate"))
      throw setting_error{"decay_learning_rate", "decay_learning_rate has no effect with ftrl"};
    decay = all.get<double>("decay_learning_rate");
    rules = {all.get<std::uint64_t>("passes"), fixed.get<std::uint64_t>("holdout_period"),
             counts_blank_lines(fixed, model), all.get<std::uint64_t>("early_terminate")};
  }

  model_settings model;
  formats::feature_selection selection;
  pass_tracker::rules rules;
  double decay = 1;
};

/// The coordinates at which a variable is most likely to be refused.
std::vector<double> extremes_of(const variable& varied) {
  if (varied.holds != variable::type::choice)
    return {varied.low, varied.high};
  std::vector<double> all(varied.choices.size());
  std::iota(all.begin(), all.end(), 0.0);
  return all;
}

[[noreturn]] void refuse(const settings& fixed, const std::vector<variable>& variables,
                         std::string_view name, std::string_view cause) {
  const variable* varied = jobs::find_named(variables, name);
  if (varied != nullptr && !varied->where.file.empty())
    throw input_error{varied->where, cause};
  fixed.refuse(name, cause);
}

void check_data(const settings& fixed) {
  for (const std::string& path : options_from(fixed).paths) {
    std::error_code ignored;
    if (path == "-" || std::filesystem::is_other(path, ignored))
      fixed.refuse("data", fmt::format("every rank reads '{}', so it must be a file", path));
  }
}

void check_trial(const settings& fixed, const std::vector<variable>& variables) {
  check_data(fixed);
  std::vector<double> base;
  for (const variable& varied : variables) {
    const parameter& declared = parameter_for(varied);
    const auto object = [&](std::string_view cause) {
      refuse(fixed, variables, varied.name, fmt::format("'{}' {}", varied.name, cause));
    };
    if (fixed.given(varied.name))
      fixed.refuse(varied.name, fmt::format("'{}' is tuned, so this has no effect", varied.name));
    if (declared.holds == type::boolean && varied.holds != variable::type::choice)
      object("takes a choice of \"false\" and \"true\"");
    if (declared.holds != type::real && varied.holds == variable::type::real)
      object("does not take real numbers; use an integer range or a choice");
    base.push_back(extremes_of(varied).back());
  }
  bool several_passes = false;
  const auto examine = [&](const std::vector<double>& x) {
    try {
      several_passes |= trial{fixed, variables, x}.rules.passes > 1;
    } catch (const setting_error& mistake) {
      refuse(fixed, variables, mistake.name(), mistake.what());
    }
  };
  examine(base);
  for (std::size_t at = 0; at < variables.size(); ++at) {
    std::vector<double> x = base;
    for (const double extreme : extremes_of(variables[at])) {
      x[at] = extreme;
      examine(x);
    }
  }
  for (const char* name : {"early_terminate", "decay_learning_rate"}) {
    if (!several_passes && (fixed.given(name) || jobs::find_named(variables, name) != nullptr))
      refuse(fixed, variables, name, fmt::format("'{}' has no effect on a single pass", name));
  }
}

evaluation train(const settings& fixed, const candidate& point, const trial& chosen,
                 parsed_data& data, const std::atomic<bool>& cancelled) {
  const parsed_data::batches examples = data.for_model(chosen.model, chosen.selection, cancelled);
  linear_learner learner{chosen.model};
  learner.products().stop_on(cancelled);
  score_keeper scores{chosen.model, false, false};
  // On the stack, GCC 12 takes its empty optional for an uninitialized number.
  const auto passes = std::make_unique<pass_tracker>(chosen.rules);
  for (bool go_on = true; go_on;) {
    // A copy shares the examples, and has holdout flags of its own.
    for (example_batch batch : *examples) {
      if (cancelled)
        return evaluation::failed_with("the job was cancelled");
      passes->admit(batch);
      scores.add(batch, learner.process(batch, true, false));
    }
    learner.scale_rate(chosen.decay);
    const std::optional<double> loss = scores.end_pass();
    if (!loss) {
      fixed.refuse("holdout_period",
                   fmt::format("no labelled example is held out, with a holdout_period of {}",
                               chosen.rules.holdout_period));
    }
    if (scores.diverged() > 0)
      return evaluation::failed_with("the weights overflowed, so some predictions were NaN");
    go_on = point.report(scores.average_loss().value_or(NAN)) && passes->end_pass(loss).go_on;
  }
  return scores.average_loss().value_or(NAN);
}

evaluator prepare(const settings& fixed) {
  check_data(fixed);
  const auto data = std::make_shared<parsed_data>(fixed);
  const auto run = [fixed, data](std::span<const candidate> candidates,
                                 const std::atomic<bool>& cancelled) -> std::vector<evaluation> {
    const candidate& point = candidates.front();
    try {
      const trial chosen{fixed, point.variables ? *point.variables : std::vector<variable>{},
                         point.x};
      return {train(fixed, point, chosen, *data, cancelled)};
    } catch (const setting_error& conflict) {
      // The check varies one setting at a time, so some combinations show only now.
      return {evaluation::failed_with(conflict.what())};
    }
  };
  return {.run = run, .warnings = [data] { return data->warnings(); }};
}

}  // namespace

task_kind holdout_task() {
  return {
      .name = "learn.holdout",
      .help = "Trains the linear model with a candidate's settings; the holdout loss is the score",
      .parameters = task_parameters(),
      .check = check_trial,
      .prepare = prepare};
}

}  // namespace troupe::learn
