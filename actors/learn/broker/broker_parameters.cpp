#include "actors/learn/broker/broker_parameters.hpp"

#include <filesystem>

#include <fmt/format.h>

#include "base/core/messages.hpp"
#include "base/formats/bytes/byte_source.hpp"

namespace troupe::learn {

std::vector<parameter> broker_parameters() {
  using type = parameter::type;
  return {
      {.name = "predictions",
       .holds = type::output_path,
       .help = "Write a prediction for each example here; - is standard output",
       .flags = {"-p"}},
      {.name = "raw_predictions",
       .holds = type::output_path,
       .help = "Write each example's scores here, before the link",
       .flags = {"-r"}},
      {.name = "passes",
       .holds = type::integer,
       .help = "Go through the examples up to this many times",
       .fallback = 1,
       .least = 1},
      {.name = "holdout_period",
       .holds = type::integer,
       .help = "With several passes, one example in this many is predicted but not learned",
       .fallback = 10,
       .least = 2},
      {.name = "holdout_after",
       .holds = type::integer,
       .help = "Predict but do not learn all examples after this many, even in a single pass",
       .least = 1},
      {"holdout_off", type::boolean, "Learn from every example in every pass", false},
      {.name = "holdout_blank_lines",
       .help = "Whether blank lines count towards the period (default count with oaa, else ignore)",
       .choices = {"count", "ignore"}},
      {.name = "early_terminate",
       .holds = type::integer,
       .help = "Stop after this many passes in a row without a better holdout loss",
       .fallback = 3,
       .least = 1},
      {.name = "decay_learning_rate",
       .holds = type::real,
       .help = "Multiply the learning rate by this after each pass",
       .fallback = 1.0,
       .least = 0},
      {"auc", type::boolean, "Report the area under the ROC curve", false},
      {.name = "progress",
       .help = "A row of progress every N examples, or if N has a point, each time N times as many",
       .flags = {"-P"},
       .free_on_resume = true},
      {.name = "window",
       .holds = type::integer,
       .help = "MiB of parsed examples that the readers may run ahead",
       .fallback = 8,
       .least = 1,
       .most = 65536,
       .free_on_resume = true}};
}

void check_broker_parameters(const settings& given) {
  const bool splits = given.has("holdout_after");
  for (const char* name : {"holdout_period", "early_terminate", "decay_learning_rate"}) {
    if (given.given(name) && given.get<std::uint64_t>("passes") == 1)
      given.refuse(name, "it has no effect on a single pass; set passes too");
  }
  if (given.given("holdout_blank_lines") && given.get<std::uint64_t>("passes") == 1 && !splits)
    given.refuse("holdout_blank_lines", "it has no effect on a single pass; set passes too");
  if (given.given("holdout_period") && splits)
    given.refuse("holdout_period", "it has no effect with holdout_after");
  for (const char* name :
       {"holdout_period", "holdout_after", "holdout_blank_lines", "early_terminate"}) {
    if (given.given(name) && given.get<bool>("holdout_off"))
      given.refuse(name, "it has no effect with holdout_off");
  }
  spacing_of_rows(given);
}

row_spacing spacing_of_rows(const settings& given) {
  if (!given.has("progress"))
    return {};
  const auto text = given.get<std::string>("progress");
  const row_spacing spacing{base::parse_number<double>(text).value_or(0),
                            text.find('.') == std::string::npos};
  if (!std::isfinite(spacing.step) || (spacing.is_added ? spacing.step < 1 : spacing.step <= 1)) {
    given.refuse("progress",
                 "it takes a count of examples, such as 1000, or a factor above 1, such as 1.5");
  }
  return spacing;
}

bool counts_blank_lines(const settings& given, const model_settings& chosen) {
  if (given.has("holdout_blank_lines"))
    return given.get<std::string>("holdout_blank_lines") == "count";
  // Multiclass files often part sequences with blank lines, and VW's results count on them.
  return chosen.classes > 0;
}

pass_tracker::rules pass_rules(const settings& given, const model_settings& chosen, bool training) {
  const bool several = given.get<std::uint64_t>("passes") > 1;
  if (several && !training)
    given.refuse("passes", "nothing is learned when predicting, so one pass is enough");
  if (chosen.ftrl && given.given("decay_learning_rate"))
    given.refuse("decay_learning_rate", "it has no effect with ftrl");
  if (chosen.classes > 0 && given.get<bool>("auc"))
    given.refuse("auc", "it needs one score for each example, so it cannot serve oaa");
  pass_tracker::rules rules{given.get<std::uint64_t>("passes"), 0,
                            counts_blank_lines(given, chosen),
                            given.get<std::uint64_t>("early_terminate")};
  if (given.has("holdout_after"))
    rules.holdout_after = given.get<std::uint64_t>("holdout_after");
  else if (several && !given.get<bool>("holdout_off"))
    rules.holdout_period = given.get<std::uint64_t>("holdout_period");
  return rules;
}

void check_with_merges(const settings& given) {
  for (const char* name : {"holdout_after", "holdout_blank_lines"}) {
    if (given.given(name))
      given.refuse(name, "with merge_every, no replica knows how many lines come before its block");
  }
}

void check_output(const settings& given, const std::string& name, const std::string& path,
                  bool checkpoints) {
  if (checkpoints && formats::is_stream(path)) {
    base::refuse({},
                 "a job with a checkpoint must be able to take back what it wrote after it, so "
                 "'{}' must be a file, and not '{}'",
                 name, path);
  }
  if (path == "-" && given.get<std::uint64_t>("passes") > 1)
    given.refuse("passes", "each pass may write the outputs anew, so they must be files");
}

void check_model_output(const settings& given, const pass_tracker::rules& rules,
                        const std::string& path) {
  std::error_code absent;
  if (rules.holds_out() && rules.passes > 1 && std::filesystem::is_fifo(path, absent)) {
    given.refuse("passes", fmt::format("each better pass writes the model anew, so '{}' cannot be "
                                       "a pipe; give a file, or set holdout_off",
                                       path));
  }
}

void check_scored_port(const settings& given, const model_settings& chosen) {
  if (given.get<std::uint64_t>("passes") > 1)
    given.refuse("passes", "the port 'scored' gives each example once, so use one pass");
  if (chosen.classes > 0)
    throw input_error{"the port 'scored' gives one score for each example, so it cannot serve oaa"};
}

}  // namespace troupe::learn
