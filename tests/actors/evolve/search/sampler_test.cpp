// The surrogate, and the samplers behind a search of trials.

#include "actors/evolve/search/samplers/sampler.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include <gtest/gtest.h>

namespace troupe::search {
namespace {

using point = std::vector<double>;

/// A slanted valley with a condition of about 10^5, and its minimum of 0 at (1, 1, ...).
double valley(std::span<const double> x) {
  double sum = 0;
  double prefix = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    prefix += x[i] - 1;
    sum += std::pow(6, i) * prefix * prefix;
  }
  return sum;
}

double least_of(const search_space& space, const optimizer_options& options, auto function) {
  optimizer search{space, options};
  while (!search.done()) {
    const point_batch batch = search.ask();
    std::vector<double> values(batch.size());
    for (std::size_t i = 0; i < batch.size(); ++i)
      values[i] = function(batch[i]);
    search.tell(values);
  }
  return search.best().value;
}

/// Keeps `slots` points under way, and finishes a random one each time. Gives all the points.
std::vector<point> stream_through(sampler& search, std::size_t slots, auto scores) {
  std::mt19937 random{5};
  std::vector<point> running;
  std::vector<point> all;
  while (!search.done() || !running.empty()) {
    if (!search.done() && running.size() < slots) {
      const std::span<const double> next = search.propose({}).all();
      running.emplace_back(next.begin(), next.end());
      continue;
    }
    std::swap(running[random() % running.size()], running.back());
    search.learn(running.back(), scores(running.back()), std::array{0.0});
    all.push_back(std::move(running.back()));
    running.pop_back();
  }
  return all;
}

TEST(surrogate, solves_a_quadratic_soon_after_it_has_enough_points) {
  for (std::uint64_t seed = 0; seed < 5; ++seed)
    EXPECT_LT(least_of(search_space::box(6, -5, 5), {.evaluations = 100, .seed = seed}, valley),
              1e-7);
}

TEST(surrogate, beats_plain_cmaes_on_a_function_that_is_no_quadratic) {
  const auto pointed = [](std::span<const double> x) { return std::pow(valley(x), 0.3); };
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    const search_space space = search_space::box(4, -5, 5);
    optimizer_options options{.evaluations = 200, .seed = seed};
    const double ours = least_of(space, options, pointed);
    options.algorithm = search_algorithm::cmaes;
    EXPECT_LT(ours, least_of(space, options, pointed) / 2);
  }
}

TEST(surrogate, survives_values_that_no_model_fits) {
  const std::vector<double> odd{HUGE_VAL, -1e308, 1e308, NAN, 0, 5e-324, 1};
  std::mt19937 random{3};
  const search_space space{{"x", -1e300, 1e300}, search_parameter::choice("c", {"a", "b"})};
  for (std::size_t kinds = 1; kinds <= odd.size(); ++kinds) {
    const auto hostile = [&](std::span<const double> x) {
      space.check(x);
      return odd[random() % kinds];
    };
    EXPECT_EQ(least_of(space, {.evaluations = 150}, hostile), kinds == 1 ? HUGE_VAL : -1e308);
  }
}

TEST(stream_sampler, learns_from_results_in_any_order_and_repeats_no_point) {
  using enum search_algorithm;
  for (const auto& [algorithm, budget, goal] :
       {std::tuple{surrogate, 300U, 1e-6}, {cmaes, 6000U, 1e-6}, {genetic, 6000U, 0.1}}) {
    for (const std::size_t slots : {1, 32}) {
      const auto search =
          stream_sampler(search_space::box(3, -5, 5),
                         {.evaluations = budget, .algorithm = algorithm}, true, slots);
      const auto all =
          stream_through(*search, slots, [](const point& x) { return point{valley(x)}; });
      EXPECT_EQ(std::set(all.begin(), all.end()).size(), budget);
      EXPECT_LT(valley(*std::ranges::min_element(all, {}, valley)), goal)
          << to_string(algorithm) << slots;
    }
  }
}

point zdt1(std::span<const double> x) {
  const double g = 1 + 9 * std::reduce(x.begin() + 1, x.end()) / static_cast<double>(x.size() - 1);
  return {x[0], g * (1 - std::sqrt(x[0] / g))};
}

/// At (1.1, 1.1), where the true front has 0.8767.
double hypervolume(std::vector<point> scores) {
  std::ranges::sort(scores);
  double volume = 0;
  double ceiling = 1.1;
  for (const point& each : scores) {
    volume += (1.1 - each[0]) * std::max(0.0, ceiling - each[1]);
    ceiling = std::min(ceiling, each[1]);
  }
  return volume;
}

TEST(pareto_sampler, reaches_the_front_of_zdt1) {
  const search_space space = search_space::box(30, 0, 1);
  std::vector<point> scores;
  for (const auto search = pareto_sampler(space, {.evaluations = 25'000}, 2, false);
       !search->done();) {
    const point_batch batch = search->propose({});
    point values;
    for (std::size_t i = 0; i < batch.size(); ++i)
      std::ranges::copy(scores.emplace_back(zdt1(batch[i])), std::back_inserter(values));
    search->learn(batch.all(), values, point(batch.size()));
  }
  EXPECT_GT(hypervolume(scores), 0.86);

  scores = stream_through(*pareto_sampler(space, {.evaluations = 25'000}, 2, true), 32, zdt1);
  std::ranges::transform(scores, scores.begin(), zdt1);
  EXPECT_GT(hypervolume(scores), 0.86);
}

}  // namespace
}  // namespace troupe::search
