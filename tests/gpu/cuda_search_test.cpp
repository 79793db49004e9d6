// Runs the search's kernels and the generated objectives on the emulator, and compiles the latter
// with the real NVRTC too.

#include <cmath>
#include <limits>
#include <optional>
#include <random>

#include <dlfcn.h>
#include <gmock/gmock.h>

#include "gpu/checker/search_comparison.hpp"
#include "gpu/cuda/expression/runtime_compiler.hpp"
#include "gpu/expression/interpreter.hpp"
#include "gpu/search/cuda_source.hpp"
#include "tests/gpu/emulator/control.hpp"
#include "tests/gpu/expression/random_expression.hpp"

namespace troupe::gpu {
namespace {

using test::expression_style;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

constexpr std::size_t dimension = 3;
constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr std::uint64_t random_seeds = 3;

/// Once it is loaded, Troupe finds this library by its plain name.
const void* const emulated_library = dlopen(TROUPE_EMULATED_CUDA, RTLD_NOW);

search_problem problem_of(const std::string& objective,
                          const std::vector<std::string>& limits = {}) {
  search_problem problem{expression::parse(objective, dimension)};
  for (const std::string& limit : limits)
    problem.constraints.push_back(expression::parse(limit, dimension));
  return problem;
}

search_problem rastrigin() {
  return problem_of("10*n + sum(i, 0, n-1, (x[i]-1)^2 - 10*cos(2*pi*(x[i]-1)))");
}

/// The optimum is 2, at (1, 1, 0).
search_problem constrained_sphere() {
  return problem_of("sum(i, 0, n-1, x[i]^2)", {"1 - x[0]", "1 - x[1]"});
}

search_problem partly_undefined() {
  return problem_of("sqrt(x[0]) + x[1] + x[2]");
}

search_problem special_values() {
  return problem_of(
      "if(x[2] == 0, mod(x[0], x[1]), if(x[2] == 1, min(x[0], x[1]), if(x[2] == 2, max(x[0], x[1]),"
      "if(x[2] == 3, sign(x[0]) * round(x[1]), if(x[2] == 4, x[0] / 0 + min(x[1], 0/0),"
      "if(x[2] == 5, max(x[0], -1/0) - -5e-324, if(x[0], x[1], sum(i, 1, 0, x[i]))))))))");
}

/// Compiling is slow, so one source holds ten expressions, and x[0] picks among them.
search_problem random_problem(std::uint64_t seed, expression_style style) {
  test::expression_generator generator{seed, dimension, style};
  std::string text;
  for (int edge = -4; edge <= 4; ++edge)
    text += "if(x[0] < " + std::to_string(edge) + ", " + generator.next().text + ", ";
  return problem_of(text + generator.next().text + std::string(9, ')'));
}

search_settings box(std::uint64_t evaluations, std::size_t population) {
  return {.axes = std::vector(dimension, search_axis{axis_kind::real, -5, 5}),
          .seed = 7,
          .evaluations = evaluations,
          .population = population};
}

search_progress finish(device_search& search) {
  search.advance(std::numeric_limits<std::size_t>::max());
  EXPECT_TRUE(search.done());
  return search.progress();
}

void expect_like_the_interpreter(const search_problem& problem, const std::vector<double>& points,
                                 double tolerance) {
  std::vector<double> expected(points.size() / dimension), values(expected.size());
  const expression::interpreter interpreter{problem.objective};
  expression::interpreter::scratch scratch{interpreter};
  interpreter.evaluate(points, expected, scratch);
  device_evaluator{problem, {}}.evaluate(points.data(), dimension, values);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double error = tolerance == 0 ? 0 : tolerance * (1 + std::abs(expected[i]));
    ASSERT_THAT(values[i], testing::NanSensitiveDoubleNear(expected[i], error)) << "point " << i;
  }
}

TEST(cuda_expression, every_source_compiles_under_nvrtc_without_a_warning_or_a_spill) {
  std::optional<runtime_compiler> compiler;
  try {
    compiler.emplace("libnvrtc.so");
  } catch (const error& missing) {
    GTEST_SKIP() << missing.what();
  }
  std::vector problems{rastrigin(), constrained_sphere(), partly_undefined(), special_values(),
                       checker::rastrigin_problem(100, false)};
  for (const std::size_t dimensions : {2, 5, 130})
    problems.push_back(checker::rastrigin_problem(dimensions, dimensions != 130));
  for (std::uint64_t seed = 0; seed < random_seeds; ++seed)
    for (const auto style : {expression_style::exact, expression_style::smooth})
      problems.push_back(random_problem(seed, style));
  for (const search_problem& problem : problems) {
    for (const int capability : {75, 80, 90, 120}) {
      const compiled_source result = compiler->compile(cuda_source(problem).text, capability);
      EXPECT_THAT(result.cubin, testing::StartsWith("\177ELF"));
      EXPECT_THAT(result.cubin, HasSubstr("troupe_evaluate"));
      EXPECT_EQ(result.log, "");
    }
  }
  EXPECT_THAT(compiler->compile(cuda_source(rastrigin()).text, 990).cubin,
              HasSubstr(".target sm_"));
  EXPECT_THAT([&] { return compiler->compile("__device__ int a = unknown;", 90); },
              ThrowsMessage<error>(HasSubstr("\"unknown\" is undefined")));
}

TEST(cuda_expression, a_missing_nvrtc_is_named) {
  EXPECT_THAT(
      [] { runtime_compiler{"libnvrtc.so.0"}; },
      ThrowsMessage<error>(HasSubstr("needs NVRTC, which cannot be loaded: libnvrtc.so.0")));
}

TEST(cuda_expression, random_expressions_agree_with_the_interpreter) {
  std::mt19937_64 random{1};
  std::vector<double> points(300 * dimension);
  for (double& x : points)
    x = std::uniform_real_distribution{-5.0, 5.0}(random);
  for (std::uint64_t seed = 0; seed < random_seeds; ++seed) {
    SCOPED_TRACE(seed);
    expect_like_the_interpreter(random_problem(seed, expression_style::exact), points, 0);
    expect_like_the_interpreter(random_problem(seed, expression_style::smooth), points, 1e-9);
  }
}

TEST(cuda_expression, special_values_agree_with_the_interpreter) {
  const std::vector numbers{0.0, -0.0, 2.5, -2.5, 7.0, -1.0, infinity, -infinity, std::nan("")};
  std::vector<double> points;
  for (int branch = 0; branch < 7; ++branch)
    for (const double a : numbers)
      for (const double b : numbers)
        points.insert(points.end(), {a, b, static_cast<double>(branch)});
  expect_like_the_interpreter(special_values(), points, 0);
}

TEST(cuda_expression, a_strided_batch_larger_than_the_memory_goes_in_pieces) {
  const auto objective =
      troupe_cuda_backend()->open(0, 6000)->compile(cuda_source(constrained_sphere()), dimension);
  std::vector<double> points, values(200), violations(200);
  for (int i = 0; i < 200; ++i)
    points.insert(points.end(), {-1.0 * i, 3, 0, 99, 99});
  emulator::take_peak_memory();
  objective->evaluate(points.data(), 5, values, violations);
  EXPECT_LE(emulator::take_peak_memory(), 6000U);
  for (int i = 0; i < 200; ++i) {
    EXPECT_EQ(values[i], i * i + 9);
    EXPECT_EQ(violations[i], i + 1);
  }
}

TEST(cuda_expression, a_warp_for_each_point_gives_the_bits_of_one_thread) {
  constexpr std::size_t many = 70;
  const search_problem problem{
      expression::parse("sum(i, 0, n-1, x[i] / 3 * sum(j, 0, i, x[j])) + prod(i, 3, 40, 1 + x[i] / "
                        "9) + sum(i, 1, 33, x[0]) + sum(i, 1, 0, x[i])",
                        many),
      {expression::parse("sum(i, 0, n-1, x[i])", many)}};
  std::mt19937_64 random{1};
  std::vector<double> points(200 * many);
  for (double& x : points)
    x = std::uniform_real_distribution{-5.0, 5.0}(random);
  const auto device = troupe_cuda_backend()->open(0, 0)->compile(cuda_source(problem), many);
  std::vector<double> values(200), violations(200), few_values(37), few_violations(37);
  emulator::usage() = {};
  device->evaluate(points.data(), many, few_values, few_violations);
  EXPECT_GE(emulator::usage().threads, 37 * (many + 32));  // To spread the points, and to evaluate.
  device->evaluate(points.data(), many, values, violations);
  EXPECT_THAT(few_values, testing::ElementsAreArray(values.data(), 37));
  EXPECT_THAT(few_violations, testing::ElementsAreArray(violations.data(), 37));
  std::vector<double> expected(200);
  const expression::interpreter interpreter{problem.objective};
  expression::interpreter::scratch scratch{interpreter};
  interpreter.evaluate(points, expected, scratch);
  EXPECT_EQ(values, expected);
}

TEST(cuda_search, a_generation_takes_at_most_eight_launches) {
  for (const std::size_t population : {100, 5000, 131'072}) {
    const auto search = troupe_cuda_backend()->open(0, 0)->start_search(
        cuda_source(constrained_sphere()), box(1000 * population, population));
    emulator::usage() = {};
    search->advance(1, nullptr);
    EXPECT_LE(emulator::usage().launches - 1, 8) << population;  // One more fetches the best point.
    EXPECT_EQ(emulator::usage().library_calls, 0);
  }
}

TEST(cuda_search, every_generation_agrees_with_the_plain_search) {
  const auto device = troupe_cuda_backend()->open(0, 0);
  EXPECT_EQ(checker::search_difference(*device, {5, 40, 300, true}), "");
  EXPECT_EQ(checker::search_difference(*device, {130, 70, 300}), "");
  EXPECT_EQ(checker::search_difference(*device, {2, 2100, 6000, true}), "");
  EXPECT_EQ(checker::search_difference(*device, {2, 10'300, 22'000, true}), "");
  EXPECT_EQ(checker::search_difference(*device, {1, 10'300, 22'000}), "");
}

TEST(cuda_search, the_comparison_notices_each_missing_barrier) {
  const auto device = troupe_cuda_backend()->open(0, 0);
  emulator::take_barriers_seen();
  ASSERT_EQ(checker::search_difference(*device, {5, 300, 1200, true}), "");
  int removed = 0;
  for (const std::string& site : emulator::take_barriers_seen()) {
    if (site.find("evolution.cu") == std::string::npos)
      continue;
    emulator::remove_barrier(site);
    EXPECT_NE(checker::search_difference(*device, {5, 300, 1200, true}), "") << site;
    emulator::remove_barrier("");
    ++removed;
  }
  EXPECT_EQ(removed, 2);
}

TEST(cuda_search, it_finds_the_optimum_of_rastrigin) {
  device_search search{rastrigin(), box(9000, 0), {}};
  const search_progress end = finish(search);
  EXPECT_LT(end.best_value, 1e-8);
  EXPECT_THAT(end.best_x, testing::Each(testing::DoubleNear(1, 1e-4)));
  EXPECT_EQ(end.failures, 0U);
}

TEST(cuda_search, it_finds_an_optimum_on_the_edge_of_its_constraints) {
  device_search search{constrained_sphere(), box(5000, 40), {}};
  const search_progress end = finish(search);
  EXPECT_EQ(end.best_violation, 0);
  EXPECT_GE(end.best_value, 2);
  EXPECT_LT(end.best_value, 2.0001);
}

TEST(cuda_search, the_budget_is_spent_exactly) {
  for (const std::uint64_t budget : {1, 3, 4, 19, 20, 21, 101}) {
    device_search search{rastrigin(), box(budget, 20), {}};
    std::vector<evaluated_points> evaluated;
    const auto records = search.advance(1000, &evaluated);
    ASSERT_EQ(records.size(), evaluated.size());
    std::uint64_t count = 0;
    for (std::size_t i = 0; i < records.size(); ++i) {
      EXPECT_EQ(evaluated[i].first, count);
      count += evaluated[i].values.size();
      EXPECT_EQ(records[i].evaluations, count);
    }
    EXPECT_EQ(count, budget);
    EXPECT_THAT(search.advance(1), IsEmpty());
  }
}

TEST(cuda_search, failures_are_counted_and_rank_worst_in_both_directions) {
  for (const bool maximize : {false, true}) {
    search_settings settings = box(200, 20);
    settings.maximize = maximize;
    device_search search{partly_undefined(), settings, {}};
    std::vector<evaluated_points> evaluated;
    search.advance(1000, &evaluated);
    std::uint64_t failures = 0;
    double best = std::nan("");
    for (const evaluated_points& batch : evaluated) {
      for (const double value : batch.values) {
        failures += std::isnan(value) ? 1 : 0;
        best = maximize ? std::fmax(best, value) : std::fmin(best, value);
      }
    }
    EXPECT_GT(failures, 0U);
    EXPECT_EQ(search.progress().failures, failures);
    EXPECT_EQ(search.progress().best_value, best);
  }
}

TEST(cuda_search, there_is_no_best_point_while_all_have_failed) {
  search_settings settings = box(30, 10);
  settings.axes[0].high = -1;
  device_search search{partly_undefined(), settings, {}};
  const search_progress end = finish(search);
  EXPECT_EQ(end.failures, 30U);
  EXPECT_TRUE(std::isnan(end.best_value));
  EXPECT_THAT(end.best_x, IsEmpty());
}

TEST(cuda_search, a_starting_point_is_evaluated_exactly) {
  search_settings settings = box(4, 4);
  settings.axes = {{axis_kind::log, 1e-3, 1e3},
                   {axis_kind::integer, -50, 50},
                   {.kind = axis_kind::choice, .choices = {100, 0.5}}};
  settings.starts = {{900, 50, 0}, {0.01, -50, 1}};
  device_search search{partly_undefined(), settings, {}};
  const search_progress end = finish(search);
  EXPECT_THAT(end.best_x, ElementsAre(0.01, -50, 1));
  EXPECT_EQ(end.best_value, std::sqrt(0.01) - 50 + 0.5);
  EXPECT_EQ(end.best_id, 1U);
}

TEST(cuda_search, resuming_at_any_generation_equals_the_unbroken_run) {
  const search_settings settings = box(150, 16);
  device_search unbroken{constrained_sphere(), settings, {}};
  const auto records = unbroken.advance(1000);
  std::string saved = device_search{constrained_sphere(), settings, {}}.save();
  for (const generation_record& record : records) {
    device_search resumed{constrained_sphere(), settings, {}};
    resumed.load(saved);
    EXPECT_EQ(resumed.advance(1).at(0).best_value, record.best_value);
    saved = resumed.save();
  }
  EXPECT_TRUE(saved == unbroken.save());
  device_search finished{constrained_sphere(), settings, {}};
  finished.load(saved);
  EXPECT_TRUE(finished.done());
  EXPECT_EQ(finished.progress().best_x, unbroken.progress().best_x);
}

TEST(cuda_search, foreign_or_damaged_bytes_are_refused_and_change_nothing) {
  device_search search{rastrigin(), box(100, 10), {}};
  search.advance(2);
  const std::string saved = search.save();
  const auto expect_refusal = [&](const std::string& bytes, const char* cause) {
    EXPECT_THAT([&] { search.load(bytes); }, ThrowsMessage<input_error>(HasSubstr(cause)));
  };
  expect_refusal("", "not a search");
  expect_refusal(saved.substr(0, saved.size() - 1), "damaged");
  expect_refusal(std::string{saved}.replace(8, 1, "\2"), "version 2");
  expect_refusal(device_search{rastrigin(), box(100, 11), {}}.save(), "other settings");
  expect_refusal(device_search{partly_undefined(), box(100, 10), {}}.save(), "another problem");
  EXPECT_TRUE(saved == search.save());
}

TEST(cuda_search, unusable_settings_are_refused) {
  const auto expect_refusal = [](const search_settings& settings, const char* cause) {
    EXPECT_THAT([&] { device_search(rastrigin(), settings, {}); },
                ThrowsMessage<input_error>(HasSubstr(cause)));
  };
  expect_refusal(box(0, 0), "one evaluation");
  expect_refusal(box(100, 3), "the population is 3");
  search_settings settings = box(100, 4);
  settings.starts.assign(5, {0, 0, 6});
  expect_refusal(settings, "5 starting points");
  settings.starts.resize(1);
  expect_refusal(settings, "[0, 0, 6] is outside");
  settings.axes[1].kind = axis_kind::log;
  expect_refusal(settings, "parameter 1 cannot be searched from -5 to 5");
  EXPECT_THAT([] { device_search(rastrigin(), box(1'000'000'000, 100'000'000), {}); },
              ThrowsMessage<error>(HasSubstr("a population of 100000000 needs at least")));
}

TEST(cuda_search, auto_prefers_the_gpu_only_for_much_work_in_large_generations) {
  ASSERT_NE(emulated_library, nullptr);
  EXPECT_TRUE(prefers_gpu(rastrigin(), box(10'000'000'000, 0)));
  EXPECT_FALSE(prefers_gpu(rastrigin(), box(10'000'000'000, 100)));
  EXPECT_FALSE(prefers_gpu(rastrigin(), box(300'000, 100'000)));
}

TEST(cuda_search, any_failing_call_is_an_error_and_leaks_nothing) {
  const objective_source source = cuda_source(constrained_sphere());
  const auto run = [&] {
    const auto search = troupe_cuda_backend()->open(0, 0)->start_search(source, box(8, 4));
    std::vector<evaluated_points> evaluated;
    search->advance(1, &evaluated);
    search->load(search->save());
    search->advance(1, nullptr);
    return emulator::calls();
  };
  const std::size_t resources = emulator::live_resources();
  const std::size_t before = emulator::calls();
  const std::size_t calls = run() - before;
  std::size_t unnoticed = 0;
  for (std::size_t call = 1; call <= calls; ++call) {
    emulator::fail_call(call);
    try {
      run();
      ++unnoticed;
    } catch (const error& failure) {
      EXPECT_THAT(failure.what(), HasSubstr("injected failure"));
    }
    ASSERT_EQ(emulator::live_resources(), resources) << call;
  }
  emulator::fail_call(0);
  EXPECT_EQ(unnoticed, 1U) << "only the device's destructor may pass over a failure";
}

}  // namespace
}  // namespace troupe::gpu
