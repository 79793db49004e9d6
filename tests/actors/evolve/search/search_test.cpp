#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

#include <Random123/philox.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <troupe/error.hpp>
#include <troupe/optimizer.hpp>

#include "actors/evolve/search/strategies/crossover.hpp"
#include "actors/evolve/search/strategies/fitness.hpp"
#include "actors/evolve/search/strategies/island_stream.hpp"
#include "tests/actors/evolve/search/search_functions.hpp"

namespace troupe {
namespace {

using point = std::span<const double>;
using objective = std::function<double(point)>;
using history = std::vector<std::vector<double>>;
using enum search_algorithm;
using testing_search::standard_functions;

double sphere(point x) {
  double sum = 0;
  for (const double each : x)
    sum += (each - 1) * (each - 1);
  return sum;
}

search_space mixed_space() {
  return {{"x", -5, 5},
          search_parameter::log("rate", 1e-6, 10),
          search_parameter::integer("depth", -20, 20),
          search_parameter::choice("kind", {"a", "b", "c", "d"})};
}

double mixed_cost(point x) {
  return std::pow(x[0] - 1, 2) + std::pow(std::log10(x[1]) + 4, 2) + std::abs(x[2] + 7) +
         (x[3] == 2 ? 0 : 1);
}

void step(optimizer& search, const objective& cost, history* seen = nullptr,
          const objective& violation = {}) {
  const point_batch batch = search.ask();
  std::vector<double> values(batch.size());
  std::vector<double> violations(violation ? batch.size() : 0);
  for (std::size_t i = 0; i < batch.size(); ++i) {
    values[i] = cost(batch[i]);
    if (violation)
      violations[i] = violation(batch[i]);
    if (seen != nullptr)
      seen->emplace_back(batch[i].begin(), batch[i].end());
  }
  search.tell(values, violations);
}

history finish(optimizer& search, const objective& cost, const objective& violation = {}) {
  history seen;
  while (!search.done())
    step(search, cost, &seen, violation);
  return seen;
}

double minimum(const search_space& space, const optimizer_options& options, const objective& cost) {
  optimizer search{space, options};
  while (!search.done())
    step(search, cost);
  return search.best().value;
}

double median_over_seeds(const std::function<double(std::uint64_t)>& run) {
  std::vector<double> results(11);
  for (std::size_t seed = 0; seed < results.size(); ++seed)
    results[seed] = run(seed);
  std::ranges::sort(results);
  return results[5];
}

std::string refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const input_error& cause) {
    return cause.what();
  }
  return "accepted";
}

void expect_refusal(const std::string& message, const char* part) {
  EXPECT_THAT(message, testing::HasSubstr(part));
}

search::island_stream test_stream(std::uint64_t seed) {
  return {seed, 0, 0, search::island_stream::purpose::propose};
}

TEST(island_stream, is_philox) {
  search::island_stream random{0x0123456789abcdef, 3, 5, search::island_stream::purpose::learn};
  for (std::uint64_t first = 0; first < 4; first += 2) {
    std::vector<std::uint64_t> words(8);
    random.fill(words);
    for (std::uint64_t i = 0; i < words.size(); ++i) {
      const auto block = philox4x64_R(7, {{first + i / 4, 5, 1, 0}}, {{0x0123456789abcdef, 3}});
      EXPECT_EQ(words[i], block.v[i % 4]);
    }
  }
}

TEST(search_space, refuses_bad_parameters) {
  const auto add = [](const search_parameter& parameter) {
    return refusal([&] { search_space{{"first", 0, 1}}.add(parameter); });
  };
  expect_refusal(add({"x", 2, 1}), "parameter 'x': the bounds 2 and 1 are reversed");
  expect_refusal(add({"x", 0, HUGE_VAL}), "must be finite");
  expect_refusal(add({"x", NAN, 1}), "must be finite");
  expect_refusal(add({"x", -1e308, 1e308}), "within -1e300 and 1e300");
  expect_refusal(add({"first", 0, 1}), "the name appears twice");
  expect_refusal(add({"", 0, 1}), "parameter 2 has no name");
  expect_refusal(add(search_parameter::log("x", 0, 1)), "above 0 on a log scale");
  expect_refusal(add({"x", 0, 1.5, parameter_type::integer}), "whole numbers");
  expect_refusal(add(search_parameter::choice("x", {"a"})), "at least two choices");
  expect_refusal(add(search_parameter::choice("x", {"a", "a"})), "'a' appears twice");
  expect_refusal(refusal([] { search_space::box(0, 0, 1); }), "1 to 100000 parameters");
}

TEST(search_space, takes_many_parameters_up_to_the_first_bad_one) {
  const search_space box = search_space::box(search_space::max_size, 0, 1);
  search_space space;
  space.add_all({box.begin(), box.end()});
  EXPECT_TRUE(space == box);
  expect_refusal(refusal([&] { space.add_all({{"y", 0, 1}}); }), "at most 100000 parameters");

  for (const char* repeated : {"a", "b"}) {
    space = {{"a", 0, 1}};
    expect_refusal(refusal([&] { space.add_all({{"b", 0, 1}, {repeated, 0, 1}, {"c", 0, 1}}); }),
                   "the name appears twice");
    EXPECT_THAT(space.names(), testing::ElementsAre("a", "b"));
  }
}

TEST(search_space, formats_values_by_type) {
  const search_space space = mixed_space();
  EXPECT_EQ(space[0].format(0.1), "0.1");
  EXPECT_EQ(space[2].format(-7), "-7");
  EXPECT_EQ(space[3].format(2), "c");
}

TEST(optimizer, refuses_bad_options) {
  const auto make = [](const optimizer_options& options) {
    return refusal([&] { const optimizer search{mixed_space(), options}; });
  };
  expect_refusal(make({.evaluations = 0}), "at least 1");
  expect_refusal(make({.population = 3}), "at least 4");
  expect_refusal(make({.evaluations = 10, .population = 11}), "exceeds the budget");
  expect_refusal(make({.islands = 0}), "from 1 to 1024");
  expect_refusal(make({.evaluations = 20, .islands = 3}), "too many");
  expect_refusal(make({.migrate_every = 5}), "no effect");
  expect_refusal(make({.starts = {{0, 1, 0}}}), "starting point 1: expected 4 values, found 3");
  expect_refusal(make({.starts = {{0, 11, 0, 0}}}), "'rate': 11 is outside");
  expect_refusal(make({.starts = {{0, 1, 0.5, 0}}}), "not a whole number");
  expect_refusal(refusal([] { const optimizer search{{}, {}}; }), "no parameters");
  expect_refusal(refusal([] { parse_search_algorithm("cmae"); }), "did you mean 'cmaes'");
}

TEST(optimizer, refuses_values_that_do_not_fit_the_batch) {
  optimizer search{mixed_space(), {}};
  EXPECT_THROW(search.tell({}), error);
  EXPECT_THROW(search.tell(std::vector<double>(search.ask().size() + 1)), error);
  EXPECT_EQ(search.evaluations(), 0U);
}

TEST(optimizer, refuses_foreign_or_damaged_state_and_keeps_its_own) {
  optimizer search{mixed_space(), {}};
  step(search, mixed_cost);
  const std::string good = search.save();
  const auto load = [&](const std::string& bytes) { return refusal([&] { search.load(bytes); }); };
  expect_refusal(load(""), "not a saved search");
  expect_refusal(load("troupe optimizer 2\n"), "another version");
  expect_refusal(load(good.substr(0, 25)), "damaged");
  expect_refusal(load(good.substr(0, good.size() - 1)), "damaged");
  expect_refusal(load(optimizer{mixed_space(), {.seed = 1}}.save()), "other options");
  EXPECT_EQ(search.save(), good);
}

TEST(optimizer, runs_the_manuals_example) {
  troupe::optimizer search{{{"x", -5, 5}, troupe::search_parameter::integer("n", 1, 9)},
                           {.evaluations = 400, .seed = 7}};
  while (!search.done()) {
    const troupe::point_batch batch = search.ask();
    std::vector<double> values(batch.size());
    for (std::size_t i = 0; i < batch.size(); ++i)
      values[i] = std::pow(batch[i][0] - 1.5, 2) + std::abs(batch[i][1] - 3);
    search.tell(values);
  }
  EXPECT_NEAR(search.best().x[0], 1.5, 0.01);
  EXPECT_EQ(search.best().x[1], 3);
}

TEST(optimizer, suits_the_algorithm_to_the_space_and_budget) {
  const auto chosen = [](const search_space& space, std::uint64_t evaluations) {
    return optimizer{space, {.evaluations = evaluations}}.algorithm();
  };
  EXPECT_EQ(chosen(search_space::box(5, 0, 1), 200), surrogate);
  EXPECT_EQ(chosen(search_space::box(5, 0, 1), 2000), cmaes);
  EXPECT_EQ(chosen(search_space::box(50, 0, 1), 200), cmaes);
  EXPECT_EQ(chosen(search_space::box(5, 0, 1), 100'000), jso);
  EXPECT_EQ(chosen(mixed_space(), 200), surrogate);
  EXPECT_EQ(chosen(mixed_space(), 2000), genetic);
  EXPECT_EQ(chosen({search_parameter::integer("n", 0, 9)}, 100'000), genetic);
}

TEST(optimizer, solves_the_standard_functions_in_30_dimensions) {
  for (const auto& function : standard_functions()) {
    const auto space = search_space::box(30, -function.bound, function.bound);
    const double median = median_over_seeds([&](std::uint64_t seed) {
      return minimum(space, {.evaluations = 300'000, .seed = seed}, function);
    });
    EXPECT_LT(median, 1e-8) << function.name;
  }
}

TEST(optimizer, beats_random_search_with_200_evaluations) {
  for (const auto& function : standard_functions()) {
    const auto space = search_space::box(5, -function.bound, function.bound);
    const double ours = median_over_seeds([&](std::uint64_t seed) {
      return minimum(space, {.evaluations = 200, .seed = seed}, function);
    });
    const double by_chance = median_over_seeds([&](std::uint64_t seed) {
      auto random = test_stream(seed);
      double best = HUGE_VAL;
      std::vector<double> x(5);
      for (int i = 0; i < 200; ++i) {
        for (double& each : x)
          each = (2 * random.uniform() - 1) * function.bound;
        best = std::min(best, function(x));
      }
      return best;
    });
    EXPECT_LT(ours, by_chance) << function.name;
  }
}

TEST(cmaes, learns_a_narrow_slanted_valley) {
  const auto valley = [](point x) {
    double sum = 0;
    double prefix = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      prefix += x[i] - 1;
      sum += std::pow(5, i) * prefix * prefix;
    }
    return sum;
  };
  EXPECT_LT(minimum(search_space::box(8, -5, 5), {.evaluations = 5000, .algorithm = cmaes}, valley),
            1e-10);
}

TEST(cmaes, restarts_with_more_points) {
  optimizer search{search_space::box(2, -5, 5), {.evaluations = 6000, .algorithm = cmaes}};
  std::set<std::size_t> sizes;
  while (!search.done()) {
    sizes.insert(search.ask().size());
    step(search, sphere);
  }
  EXPECT_THAT(sizes, testing::IsSupersetOf({8U, 16U, 32U}));
}

TEST(cmaes, keeps_a_diagonal_in_many_dimensions) {
  EXPECT_LT(minimum(search_space::box(250, -5, 5), {.evaluations = 15'000}, sphere), 0.01);
}

class each_algorithm : public testing::TestWithParam<search_algorithm> {
 protected:
  static optimizer_options with(optimizer_options options) {
    options.algorithm = GetParam();
    return options;
  }
};

INSTANTIATE_TEST_SUITE_P(search, each_algorithm, testing::Values(jso, cmaes, genetic, surrogate),
                         [](const auto& test) { return std::string{to_string(test.param)}; });

TEST_P(each_algorithm, spends_exactly_the_budget_inside_the_space) {
  for (const auto& space : {mixed_space(), search_space::box(1, -1e300, 1e300)}) {
    for (const std::uint64_t budget : {1, 7, 9, 100, 1001}) {
      optimizer search{space, with({.evaluations = budget, .islands = budget < 100 ? 1U : 3U})};
      const history seen = finish(search, sphere);
      EXPECT_EQ(seen.size(), budget);
      EXPECT_TRUE(search.ask().empty());
      for (const auto& x : seen)
        space.check(x);
    }
  }
}

TEST_P(each_algorithm, resumes_from_any_generation) {
  // The steps are flat, so that the run also restarts.
  const auto cost = [](point x) { return std::floor(sphere(x)); };
  for (const auto& space : {mixed_space(), search_space::box(3, -5, 5)}) {
    for (const auto& options :
         {with({.evaluations = 700}), with({.evaluations = 700, .population = 25}),
          with({.evaluations = 700, .islands = 2, .migrate_every = 3})}) {
      optimizer unbroken{space, options};
      const history expected = finish(unbroken, cost);
      std::string state = optimizer{space, options}.save();
      history seen;
      while (seen.size() < expected.size()) {
        optimizer asking{space, options};
        asking.load(state);
        asking.ask();
        optimizer telling{space, options};
        telling.load(asking.save());
        step(telling, cost, &seen);
        state = telling.save();
      }
      EXPECT_TRUE(seen == expected);
      EXPECT_TRUE(state == unbroken.save());
    }
  }
}

TEST_P(each_algorithm, depends_on_the_seed) {
  optimizer one{mixed_space(), with({.evaluations = 20, .seed = 1})};
  optimizer other{mixed_space(), with({.evaluations = 20, .seed = 2})};
  EXPECT_TRUE(finish(one, mixed_cost) != finish(other, mixed_cost));
}

TEST_P(each_algorithm, solves_a_mixed_space) {
  const double median = median_over_seeds([](std::uint64_t seed) {
    return minimum(mixed_space(), with({.evaluations = 2000, .seed = seed}), mixed_cost);
  });
  EXPECT_LT(median, 1e-4);
}

TEST_P(each_algorithm, visits_each_point_of_a_small_space_once) {
  optimizer search{
      {search_parameter::integer("n", -50, 50), search_parameter::choice("c", {"a", "b", "c"})},
      with({.evaluations = 1000, .islands = 2})};
  const history seen = finish(search, sphere);
  EXPECT_EQ(seen.size(), 303U);
  EXPECT_EQ(std::set(seen.begin(), seen.end()).size(), 303U);
  EXPECT_TRUE(search.exhausted());
}

TEST_P(each_algorithm, evaluates_starting_points_first_and_exactly) {
  history starts(20, {0.1, 0.003, -7, 2});
  for (std::size_t i = 0; i < starts.size(); ++i)
    starts[i][1] *= static_cast<double>(i + 1);
  optimizer search{mixed_space(), with({.evaluations = 100, .starts = starts})};
  history seen = finish(search, mixed_cost);
  seen.resize(starts.size());
  EXPECT_TRUE(seen == starts);
}

TEST_P(each_algorithm, maximizes_and_names_the_best_evaluation) {
  const auto hill = [](point x) { return 3 - sphere(x); };
  optimizer search{search_space::box(3, -5, 5), with({.evaluations = 3000, .maximize = true})};
  const history seen = finish(search, hill);
  EXPECT_NEAR(search.best().value, 3, 1e-3);
  EXPECT_EQ(search.best().value, hill(std::ranges::max(seen, {}, hill)));
  EXPECT_TRUE(seen.at(search.best().id) == search.best().x);
}

TEST_P(each_algorithm, keeps_to_constraints) {
  // The disc covers under 1% of the box, and the minimum is on its edge.
  const auto outside = [](point x) { return total_violation({{sphere(x) - 0.25, -1}}); };
  optimizer search{search_space::box(2, -5, 5), with({.evaluations = 5000})};
  finish(search, [](point x) { return x[0] + x[1]; }, outside);
  EXPECT_EQ(outside(search.best().x), 0);
  EXPECT_NEAR(search.best().value, 2 - std::sqrt(0.5), 0.01);
}

TEST_P(each_algorithm, reports_the_least_violation_when_nothing_is_feasible) {
  optimizer search{search_space::box(2, -5, 5), with({.evaluations = 2000})};
  finish(search, [](point x) { return x[0]; }, [](point x) { return 1 + sphere(x); });
  EXPECT_NEAR(search.best().violation, 1, 1e-3);
}

TEST_P(each_algorithm, ranks_failures_worst_and_counts_them) {
  const auto fragile = [](point x) { return x[0] < 0.5 ? NAN : x[1] < 0 ? HUGE_VAL : sphere(x); };
  optimizer search{search_space::box(3, -5, 5), with({.evaluations = 3000})};
  const history seen = finish(search, fragile);
  EXPECT_LT(search.best().value, 1e-3);
  EXPECT_EQ(search.failures(), std::ranges::count_if(seen, [](point x) { return x[0] < 0.5; }));

  optimizer hopeless{mixed_space(), with({.evaluations = 100})};
  finish(hopeless, [](point) { return NAN; });
  EXPECT_EQ(hopeless.failures(), 100U);
  EXPECT_TRUE(hopeless.best().x.empty());
}

TEST_P(each_algorithm, keeps_a_given_batch_size) {
  optimizer search{search_space::box(3, -5, 5),
                   with({.evaluations = 101 * 100, .population = 101, .islands = 2})};
  while (!search.done()) {
    ASSERT_EQ(search.ask().size(), 101U);
    step(search, sphere);
  }
  EXPECT_LT(search.best().value, 1e-3);
}

TEST_P(each_algorithm, islands_share_their_best) {
  // Only the first island starts at the minimum. The second half of a batch is the other's.
  const auto second_island = [](std::size_t migrate_every) {
    return median_over_seeds([&](std::uint64_t seed) {
      optimizer search{search_space::box(20, -9, 2),
                       with({.evaluations = 4000,
                             .seed = seed,
                             .population = 16,
                             .islands = 2,
                             .migrate_every = migrate_every,
                             .starts = {std::vector<double>(20, 1)}})};
      for (int generation = 0; generation < 10; ++generation)
        step(search, sphere);
      return sphere(search.ask()[15]);
    });
  };
  EXPECT_LT(second_island(1), second_island(1000));
}

TEST(fitness, orders_values_then_violations_then_failures) {
  using search::fitness_of;
  const std::vector ranks{fitness_of(-HUGE_VAL, 0), fitness_of(-2, 0),       fitness_of(0, 0),
                          fitness_of(1e-300, 0),    fitness_of(HUGE_VAL, 0), fitness_of(-9, 1e-300),
                          fitness_of(-9, HUGE_VAL), fitness_of(0, NAN)};
  EXPECT_TRUE(std::ranges::adjacent_find(ranks, std::greater_equal{}) == ranks.end());
  EXPECT_EQ(fitness_of(-0.0, 0), fitness_of(0, 0));
  EXPECT_NEAR(search::improvement(fitness_of(3, 0), fitness_of(-2, 0)), 5, 1e-12);
}

TEST(crossover, every_instruction_set_follows_the_recipe_exactly) {
  constexpr std::size_t stride = 16;
  auto random = test_stream(1);
  std::vector<double> rows(4 * stride);
  for (double& gene : rows)
    gene = random.uniform();
  const std::vector<double> low(stride, 0);
  const std::vector<double> high(stride, 1);
  for (std::uint32_t rate = 0; rate <= search::trial_recipe::full_rate; ++rate) {
    const search::trial_recipe recipe{0, 1, 2, 3, rate % 16, rate, rate % 8, random.uniform(), 0.9};
    const std::vector words{random.word(), random.word(), random.word()};
    const auto dice = std::as_bytes(std::span{words});
    std::vector<double> expected(rows.begin(), rows.begin() + stride);
    for (std::size_t j = 0; j < stride; ++j) {
      const double mutant = rows[j] + recipe.pull * (rows[stride + j] - rows[j]) +
                            recipe.scale * (rows[2 * stride + j] - rows[3 * stride + j]);
      if (j == recipe.forced || std::to_integer<unsigned>(dice[recipe.first_die + j]) % 128 < rate)
        expected[j] = mutant < 0 ? rows[j] / 2 : mutant > 1 ? (1 + rows[j]) / 2 : mutant;
    }
    for (const auto kernel : search::crossover_kernels()) {
      std::vector<double> trial(stride);
      kernel({{&recipe, 1},
              dice.data(),
              rows.data(),
              low.data(),
              high.data(),
              stride,
              stride,
              trial.data()});
      EXPECT_TRUE(trial == expected) << "rate " << rate;
    }
  }
}

}  // namespace
}  // namespace troupe
