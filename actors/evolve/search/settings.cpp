#include "actors/evolve/search/settings.hpp"

#include <algorithm>
#include <array>

#include <troupe/error.hpp>

#include "base/core/messages.hpp"

namespace troupe {
namespace {

struct algorithm_entry {
  std::string_view name;
  std::unique_ptr<search::strategy> (*make)(const search::strategy_setup&);
};

/// In the order of `search_algorithm`.
constexpr auto algorithms = std::to_array<algorithm_entry>({{"auto", nullptr},
                                                            {"jso", search::make_jso},
                                                            {"cmaes", search::make_cmaes},
                                                            {"genetic", search::make_genetic},
                                                            {"surrogate", search::make_surrogate}});

}  // namespace

std::string_view to_string(search_algorithm algorithm) {
  return algorithms.at(static_cast<std::size_t>(algorithm)).name;
}

search_algorithm parse_search_algorithm(std::string_view name) {
  const auto* found = std::ranges::find(algorithms, name, &algorithm_entry::name);
  if (found == algorithms.end()) {
    base::refuse({}, "unknown algorithm {}{}", base::quote(name),
                 base::suggest(name, search::algorithm_names()));
  }
  return static_cast<search_algorithm>(found - algorithms.begin());
}

namespace search {
namespace {

constexpr std::size_t most_genes = std::size_t{1} << 26;

/// Up to these, a model is worth the millisecond or so that it takes for each point.
constexpr std::uint64_t small_budget = 1000;
constexpr std::size_t few_parameters = 40;

constexpr std::size_t most_modelled = 200;

void check_population(const search_space& space, const optimizer_options& options) {
  const std::size_t most = most_genes / std::max(space.size(), genes_per_line);
  if (options.population == 0) {
    if (options.islands > 1 && options.islands * least_batch > std::min(options.evaluations, most))
      base::refuse(
          {}, "{} islands are too many for {} evaluations of {} parameters; each needs {} points",
          options.islands, options.evaluations, space.size(), least_batch);
    return;
  }
  if (options.population < least_population * options.islands)
    base::refuse({}, "population must be at least {}{}, not {}", least_population * options.islands,
                 options.islands > 1 ? " for so many islands" : "", options.population);
  if (options.population > options.evaluations)
    base::refuse({}, "a population of {} exceeds the budget of {} evaluations", options.population,
                 options.evaluations);
  if (options.population > most)
    base::refuse({}, "population must be at most {} with {} parameters, not {}", most, space.size(),
                 options.population);
}

search_algorithm choose_without_model(const genome& genes, const optimizer_options& options) {
  if (options.algorithm != search_algorithm::automatic)
    return options.algorithm;
  if (genes.count_discrete() == genes.size())
    return search_algorithm::genetic;
  // On the CEC2014 functions, differential evolution overtakes CMA-ES at about this budget.
  constexpr std::uint64_t ample_per_parameter = 1000;
  if (options.evaluations / options.islands >= ample_per_parameter * genes.size())
    return search_algorithm::jso;
  return genes.count(parameter_type::choice) > 0 ? search_algorithm::genetic
                                                 : search_algorithm::cmaes;
}

}  // namespace

std::vector<std::string> algorithm_names() {
  return base::texts_of(algorithms, &algorithm_entry::name);
}

std::unique_ptr<strategy> make_strategy(search_algorithm algorithm, const strategy_setup& setup) {
  return algorithms.at(static_cast<std::size_t>(algorithm)).make(setup);
}

void check_options(const search_space& space, const optimizer_options& options) {
  if (space.empty())
    throw input_error{"the search space has no parameters"};
  if (options.evaluations == 0)
    throw input_error{"evaluations must be at least 1"};
  if (options.islands == 0 || options.islands > most_islands)
    base::refuse({}, "islands must be from 1 to {}, not {}", most_islands, options.islands);
  if (options.migrate_every != 0 && options.islands == 1)
    throw input_error{"migrate_every has no effect with one island"};
  check_population(space, options);
  if (options.algorithm == search_algorithm::surrogate && space.size() > most_modelled)
    base::refuse({}, "surrogate takes at most {} parameters, not {}", most_modelled, space.size());
  if (options.starts.size() > options.evaluations)
    base::refuse({}, "{} starting points exceed the budget of {} evaluations",
                 options.starts.size(), options.evaluations);
  for (std::size_t i = 0; i < options.starts.size(); ++i) {
    try {
      space.check(options.starts[i]);
    } catch (const input_error& cause) {
      base::refuse({}, "starting point {}: {}", i + 1, cause.what());
    }
  }
}

search_algorithm choose_algorithm(const search_space& space, const optimizer_options& options) {
  if (options.algorithm == search_algorithm::automatic && options.islands == 1 &&
      options.evaluations <= small_budget && space.size() <= few_parameters)
    return search_algorithm::surrogate;
  return choose_without_model(genome{space}, options);
}

search_algorithm choose_streaming_algorithm(const search_space& space,
                                            const optimizer_options& options) {
  const search_algorithm usual = choose_algorithm(space, options);
  if (usual != search_algorithm::jso)
    return usual;
  return genome{space}.count(parameter_type::choice) > 0 ? search_algorithm::genetic
                                                         : search_algorithm::cmaes;
}

std::size_t usual_most_rows(const genome& genes, std::size_t islands) {
  constexpr std::size_t usual_most_genes = std::size_t{1} << 22;
  return std::max(least_batch, usual_most_genes / genes.size() / islands);
}

std::array<search_algorithm, 2> possible_algorithms(const search_space& space,
                                                    const optimizer_options& options) {
  return {choose_algorithm(space, options), choose_without_model(genome{space}, options)};
}

}  // namespace search
}  // namespace troupe
