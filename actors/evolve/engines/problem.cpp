#include "actors/evolve/engines/problem.hpp"

#include <algorithm>
#include <limits>

#include <fmt/format.h>

#include "actors/evolve/search/settings.hpp"
#include "actors/job/spec/parameters.hpp"
#include "base/core/messages.hpp"

namespace troupe::engines {

namespace {

namespace expression = gpu::expression;

constexpr std::uint64_t costly_budget = 200;
constexpr std::uint64_t cheap_budget_per_parameter = 10'000;
constexpr std::uint64_t largest_default_budget = 1'000'000;

expression::program parse(const declared_space& declared, const value& text) {
  std::vector<expression::parameter> names;
  for (std::size_t at = 0; at < declared.space.size(); ++at) {
    const search_parameter& each = declared.space[at];
    names.push_back({each.name, at, each.choices.empty() || !declared.numbers[at].empty()});
  }
  return expression::parse(text.as<std::string>(), declared.space.size(), names, text.where);
}

/// Turns the comparison `a <= b` into `a - b`, which also says how far a point is from meeting it.
expression::program parse_constraint(const declared_space& declared, const value& text) {
  using enum expression::operation;
  expression::program parsed = parse(declared, text);
  const expression::step last = parsed.steps.back();
  if (last.uniform || (last.what != less && last.what != less_equal)) {
    base::refuse(text.where,
                 "{} must compare two sides with <=, >=, < or >, and depend on a parameter",
                 base::quote(text.as<std::string>()));
  }
  parsed.steps.back().what = subtract;
  if (last.what == less) {
    // Equal sides miss a strict comparison, by the least amount.
    const auto difference = static_cast<std::uint32_t>(parsed.steps.size() - 1);
    parsed.steps.push_back({equal, false, last.operands});
    parsed.steps.push_back({constant, true, {}, std::numeric_limits<double>::min()});
    parsed.steps.push_back({select, false, {difference + 1, difference + 2, difference}});
    parsed.work += 3;
  }
  return parsed;
}

template <class T>
std::optional<T> optional_setting(const settings& given, std::string_view name) {
  return given.has(name) ? std::optional{given.get<T>(name)} : std::nullopt;
}

void check_trial_settings(const settings& given, const problem& read) {
  const auto forbid = [&](bool clash, std::string_view key, std::string_view cause) {
    if (clash)
      given.refuse(key, cause);
  };
  const optimizer_options& options = read.options;
  const bool pareto = read.objectives > 1;
  forbid(read.objective && read.prune, "prune", "a formula has no intermediate scores to prune by");
  forbid(read.objective && pareto, "objectives", "a formula has one objective; use a command");
  forbid(given.has("front") && !pareto, "front", "a front needs 'objectives' of at least 2");
  for (const char* key : {"study", "front"})
    forbid(jobs::text_or_empty(given, key) == "-", key, fmt::format("'{}' needs a file", key));
  for (const char* key : {"target", "stall"})
    forbid(pareto && given.has(key), key, fmt::format("'{}' needs a single objective", key));
  forbid(pareto && read.prune, "prune", "'prune' needs a single objective");
  forbid(pareto && options.algorithm != search_algorithm::automatic, "algorithm",
         "several objectives are always searched by NSGA-II");
  forbid((pareto || read.async) && options.islands > 1, "islands",
         "'islands' go with neither 'async' nor several 'objectives'");
  if (!read.async || pareto)
    return;
  forbid(options.algorithm == search_algorithm::jso, "algorithm",
         "jso needs whole generations, so it cannot be 'async'");
  forbid(options.population != 0 &&
             search::choose_algorithm(read.space, options) == search_algorithm::surrogate,
         "population", "'population' has no effect, because with 'async' the surrogate has none");
}

}  // namespace

std::vector<parameter> evolve_parameters() {
  using enum parameter::type;
  const auto count = [](std::string name, std::string help, std::optional<double> most = {}) {
    return parameter{std::move(name), integer, std::move(help), {}, false, false, 1, most};
  };
  const auto changeable = [](parameter declared) {
    declared.free_on_resume = true;
    return declared;
  };
  return {
      {.name = "expr", .help = "The objective as a formula of x[i] or of named parameters"},
      {.name = "space",
       .holds = table,
       .help = "NAME = { real, log, int or logint = [LOW, HIGH] }, { real or int = [LOW, HIGH, "
               "STEP] } or { choice = [...] } for each parameter",
       .fallback = value::list{},
       .list = true},
      count("dim", "A number of real parameters, named x0, x1 and so on", search_space::max_size),
      {.name = "bounds", .holds = real, .help = "LOW and HIGH of those parameters", .list = true},
      {"maximize", boolean, "Look for the largest value, not the smallest", false},
      count("evaluations",
            "The budget; by default 200, or for a formula 10000 per parameter up to a million"),
      {.name = "constraint",
       .help = "A comparison that the result must meet, such as 'a + b <= 1'",
       .list = true},
      {.name = "start",
       .holds = table,
       .help = "Points to evaluate first, as tables of NAME = VALUE",
       .list = true},
      {.name = "algorithm",
       .help = "How to search",
       .fallback = "auto",
       .choices = search::algorithm_names()},
      count("population", "Points in a generation; by default, the algorithm chooses"),
      {.name = "islands",
       .holds = integer,
       .help = "Separate populations that pass their best points on",
       .fallback = 1,
       .least = 1,
       .most = search::most_islands},
      count("migrate_every", "Generations between two such exchanges; by default 20"),
      {"async", boolean, "Give a free slot a new point at once; the result then depends on timing",
       false},
      {"prune", boolean, "Stop the trials whose intermediate scores are weak", false},
      {.name = "objectives",
       .holds = integer,
       .help = "How many scores each trial gives, for a Pareto search",
       .fallback = 1,
       .least = 1,
       .most = 16},
      {"front", output_path,
       "Write the points that no other beats in every objective to this file"},
      {"study", output_path, "Record each trial in this file, and go on from those that it has"},
      {"warm_start", input_path, "A table of points with known values, such as an earlier CSV"},
      changeable({"target", real, "Stop at a value at least this good"}),
      changeable(count("stall", "Stop after this many evaluations without a better point")),
      changeable({.name = "wall_time",
                  .holds = real,
                  .help = "Stop after this many seconds, with the best point so far",
                  .least = 0}),
      {"csv", output_path, "Write every evaluation to this file"},
      changeable({"summary", boolean, "Print the result on standard output", true}),
  };
}

problem::problem(const settings& given, std::uint64_t seed)
    : declared_space{read_space(given)},
      objectives{given.get<std::size_t>("objectives")},
      async{given.get<bool>("async")},
      prune{given.get<bool>("prune")},
      has_history{given.has("study") || given.has("warm_start")},
      target{optional_setting<double>(given, "target")},
      stall{optional_setting<std::uint64_t>(given, "stall")},
      wall_time{optional_setting<double>(given, "wall_time")} {
  if (given.has("expr"))
    objective = parse(*this, given.at("expr"));
  const auto items = [&](std::string_view name) {
    return optional_setting<value::list>(given, name).value_or(value::list{});
  };
  for (const value& text : items("constraint"))
    constraints.push_back(parse_constraint(*this, text));
  const std::uint64_t usual_budget =
      objective ? std::min(cheap_budget_per_parameter * space.size(), largest_default_budget)
                : costly_budget;
  options = {
      .evaluations = optional_setting<std::uint64_t>(given, "evaluations").value_or(usual_budget),
      .seed = seed,
      .maximize = given.get<bool>("maximize"),
      .algorithm = parse_search_algorithm(given.get<std::string>("algorithm")),
      .population = optional_setting<std::size_t>(given, "population").value_or(0),
      .islands = given.get<std::size_t>("islands"),
      .migrate_every = optional_setting<std::size_t>(given, "migrate_every").value_or(0)};
  for (const value& start : items("start"))
    options.starts.push_back(read_start(*this, start));
  if (const auto* predicate = given.attached<decltype(stop)>())
    stop = *predicate;
}

std::vector<std::string> problem::objective_names() const {
  std::vector<std::string> names{"value"};
  while (names.size() < objectives)
    names.push_back(fmt::format("value{}", names.size() + 1));
  return names;
}

void check_evolve(const settings& given) {
  const problem read{given, 0};
  if (given.has("expr") == given.connected("uses.evaluate"))
    given.refuse("expr", "a search needs one objective: 'expr' or 'uses.evaluate'");
  const optimizer_options& options = read.options;
  if (given.has("migrate_every") && options.islands == 1)
    given.refuse("migrate_every", "nothing migrates without several 'islands'");
  if (read.stall && *read.stall >= options.evaluations) {
    given.refuse(
        "stall",
        fmt::format("'stall' has no effect unless it is below the budget of {} evaluations",
                    options.evaluations));
  }
  if (options.starts.size() > options.evaluations)
    given.refuse("start", "there are more starting points than evaluations");
  try {
    search::check_options(read.space, options);
  } catch (const input_error& mistake) {
    given.refuse(given.has("population")  ? "population"
                 : given.given("islands") ? "islands"
                                          : "algorithm",
                 mistake.what());
  }
  check_trial_settings(given, read);
}

}  // namespace troupe::engines
