#include "gpu/checker/search_comparison.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <numbers>

#include "gpu/checker/figures.hpp"
#include "gpu/checker/plain_search.hpp"
#include "gpu/search/cuda_source.hpp"

namespace troupe::checker {
namespace {

using gpu::axis_kind;
using gpu::expression::operation;

constexpr double two_pi = 2 * std::numbers::pi;

double rastrigin(const std::vector<double>& point) {
  double sum = 0;
  for (const double x : point)
    sum += x * x + 10 * (1 - std::cos(two_pi * x));
  return sum;
}

double violation(const std::vector<double>& point) {
  const double constraint = std::sqrt(point[0] + 4) - 2;
  return constraint <= 0 ? 0 : constraint;
}

/// The device's mathematical functions differ from the host's in their last bits.
bool near(double one, double other) {
  return std::isnan(one) ? std::isnan(other) : std::abs(one - other) <= 1e-8 * (1 + std::abs(one));
}

gpu::search_settings settings_of(const search_case& test) {
  gpu::search_settings settings{.maximize = test.mixed,
                                .seed = 0x1234'5678'9abc'def0,
                                .evaluations = test.evaluations,
                                .population = test.population};
  const gpu::search_axis kinds[] = {{axis_kind::real, -5.12, 5.12},
                                    {axis_kind::log, 1e-3, 4},
                                    {axis_kind::integer, -3, 2},
                                    {.kind = axis_kind::choice, .choices = {0.25, -1.5, 3}},
                                    {.kind = axis_kind::choice, .choices = {7, 0.5}}};
  for (std::size_t j = 0; j < test.dimensions; ++j)
    settings.axes.push_back(kinds[test.mixed ? j % std::size(kinds) : 0]);
  if (test.mixed)
    settings.starts.emplace_back(test.dimensions, 1.0);
  return settings;
}

template <class Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
}

}  // namespace

gpu::search_problem rastrigin_problem(std::size_t dimensions, bool constrained) {
  gpu::expression::program program{.dimension = dimensions};
  const auto step = [&](operation what, std::uint32_t a = 0, std::uint32_t b = 0,
                        double value = 0) {
    program.steps.push_back({.what = what, .operands = {a, b}, .value = value});
    return static_cast<std::uint32_t>(program.steps.size() - 1);
  };
  const auto number = [&](double value) { return step(operation::constant, 0, 0, value); };
  using enum operation;
  const auto index = step(loop, number(0), number(static_cast<double>(dimensions - 1)));
  const auto x = step(coordinate, index);
  const auto wave = step(subtract, number(1), step(cos, step(multiply, number(two_pi), x)));
  step(sum, index, step(add, step(multiply, x, x), step(multiply, number(10), wave)));
  gpu::search_problem problem{program};
  if (constrained) {
    program.steps.clear();
    step(subtract, step(sqrt, step(add, step(coordinate, number(0)), number(4))), number(2));
    problem.constraints.push_back(program);
  }
  return problem;
}

std::string search_difference(gpu::cuda_device& device, const search_case& test) {
  const gpu::search_settings settings = settings_of(test);
  const auto source = gpu::cuda_source(rastrigin_problem(test.dimensions, test.mixed));
  const auto batch_objective = device.compile(source, test.dimensions);
  auto search = device.start_search(source, settings);
  plain_search plain{settings};
  bool resumed = false;
  while (plain.evaluations() < test.evaluations) {
    if (!resumed && 2 * plain.evaluations() >= test.evaluations) {
      const std::string saved = search->save();
      search = device.start_search(source, settings);
      search->load(saved);
      resumed = true;
    }
    const std::string when = " of generation " + std::to_string(search->progress().generations);
    std::vector<gpu::evaluated_points> evaluated;
    search->advance(1, &evaluated);
    const auto& trials = plain.breed();
    if (evaluated.size() != 1 || evaluated[0].first != plain.evaluations() ||
        evaluated[0].values.size() != trials.size())
      return "the size" + when;
    const gpu::evaluated_points& batch = evaluated[0];

    std::vector<double> point(test.dimensions), points;
    for (std::size_t i = 0; i < trials.size(); ++i) {
      for (std::size_t j = 0; j < test.dimensions; ++j) {
        const double x = batch.points[i * test.dimensions + j];
        if (!near(plain.coordinate(j, trials[i].genes[j]), x))
          return "coordinate " + std::to_string(j) + " of trial " + std::to_string(i) + when;
        const std::vector<double>& choices = settings.axes[j].choices;
        point[j] = choices.empty() ? x : choices[static_cast<std::size_t>(x)];
      }
      if (!near(rastrigin(point), batch.values[i]) ||
          (test.mixed && !near(violation(point), batch.violations[i])))
        return "the value of trial " + std::to_string(i) + when;
      points.insert(points.end(), point.begin(), point.end());
    }
    std::vector<double> values(trials.size()), violations(batch.violations.size());
    batch_objective->evaluate(points.data(), test.dimensions, values, violations);
    if (values != batch.values || !std::ranges::equal(violations, batch.violations, near))
      return "the batch evaluation" + when;

    // With the device's own values, a near tie cannot send the two searches different ways.
    plain.select(batch.values, batch.violations);
    const gpu::search_progress& now = search->progress();
    const plain_search::individual& best = plain.best();
    if (now.evaluations != plain.evaluations() || now.failures != plain.failures())
      return "the counts" + when;
    if (now.best_id != best.id || now.best_value != (test.mixed ? -best.cost : best.cost) ||
        now.best_violation != best.violation || now.best_x.size() != test.dimensions)
      return "the best value" + when;
    for (std::size_t j = 0; j < test.dimensions; ++j)
      if (!near(plain.coordinate(j, best.genes[j]), now.best_x[j]))
        return "the best point" + when;
  }
  return search->advance(1, nullptr).empty() ? "" : "the end of the budget";
}

bool time_search(gpu::cuda_device& device, std::size_t dimensions, std::size_t population) {
  constexpr double target = 100;
  // With this budget the population shrinks by less than 1% meanwhile.
  const gpu::search_settings settings = settings_of({dimensions, population, 100'000 * population});
  const auto search =
      device.start_search(gpu::cuda_source(rastrigin_problem(dimensions, false)), settings);
  plain_search plain{settings};
  std::vector<double> values;
  // Each round is 20 generations there and one here. The first two warm up.
  std::vector<double> gpu_rates, cpu_rates;
  for (int round = 0; round < 9; ++round) {
    const std::uint64_t before = search->progress().evaluations;
    const double gpu_seconds = seconds_of([&] { search->advance(20, nullptr); });
    const double cpu_seconds = seconds_of([&] {
      values.clear();
      for (const plain_search::individual& trial : plain.breed())
        values.push_back(rastrigin(trial.genes));
      plain.select(values, {});
    });
    if (round < 2)
      continue;
    gpu_rates.push_back(static_cast<double>(search->progress().evaluations - before) / gpu_seconds);
    cpu_rates.push_back(static_cast<double>(values.size()) / cpu_seconds);
  }
  const auto median = [](std::vector<double>& rates) {
    std::ranges::sort(rates);
    return rates[rates.size() / 2];
  };
  const double speedup = median(gpu_rates) / median(cpu_rates);
  std::printf(
      "Search of %zu-D Rastrigin with %zu individuals, in evaluations per second:\n"
      "  GPU           %12.0f\n"
      "  one CPU core  %12.0f  (the same search as plain C++ with a compiled function, no SIMD)\n"
      "  speedup %.1f, target %.0f %s\n",
      dimensions, population, median(gpu_rates), median(cpu_rates), speedup, target,
      speedup >= target ? "met" : "MISSED");
  return report_speedup("search of Rastrigin", "one CPU core", speedup, target);
}

}  // namespace troupe::checker
