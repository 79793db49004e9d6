#include <chrono>
#include <cmath>
#include <condition_variable>
#include <memory>
#include <random>
#include <set>
#include <thread>

#include <Random123/philox.h>
#include <gmock/gmock.h>

#include <troupe/minimize.hpp>

#include "tests/actors/evolve/pool/reference.hpp"

namespace troupe::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

/// Holds each thread that arrives until `expected` different ones have.
class meeting {
 public:
  explicit meeting(std::size_t expected) : expected_{expected} {}

  void attend() {
    std::unique_lock lock{guard_};
    seen_.insert(std::this_thread::get_id());
    arrived_.notify_all();
    if (!arrived_.wait_for(lock, std::chrono::seconds{60},
                           [&] { return seen_.size() >= expected_; }))
      throw error{"too few threads came"};
    lock.unlock();
    std::this_thread::yield();  // A thread too many gets its chance.
  }

  [[nodiscard]] std::size_t threads() const { return seen_.size(); }

 private:
  std::size_t expected_;
  std::mutex guard_;
  std::condition_variable arrived_;
  std::set<std::thread::id> seen_;
};

TEST(random_stream, is_philox) {
  static_assert(std::uniform_random_bit_generator<random_stream>);
  random_stream random{{0x0123456789abcdef, 0xaaaa'00000005, 2}, 0xbb'00000009};
  for (std::uint32_t block = 0; block < 3; ++block) {
    for (const std::uint32_t word :
         r123::Philox4x32{}({{block, 9, 5, 0x02bbaaaa}}, {{0x89abcdef, 0x01234567}}).v)
      EXPECT_EQ(random(), word);
  }
}

TEST(random_stream, draws_evenly) {
  random_stream random{{.seed = 3}, 0};
  constexpr std::size_t third = std::size_t{1} << 62;
  int low = 0;
  double sum = 0;
  for (int i = 0; i < 9000; ++i) {
    low += random.below(3 * third) < third ? 1 : 0;  // A plain remainder would give a half.
    sum += random.uniform();
  }
  EXPECT_NEAR(low, 3000, 200);
  EXPECT_NEAR(sum, 4500, 120);
  EXPECT_EQ(random.below(1), 0);
}

TEST(pool_evolution, any_degrees_and_threads_match_serial_loops) {
  const std::vector<creature> expected = bred_serially(founders(41), 5);
  EXPECT_NE(expected, bred_serially(founders(41), 6));
  for (const unsigned size : {1, 2, 5}) {
    pool threads{size};
    for (const unsigned degree : {0, 1, 2, 3, 9}) {
      const pool_evolution<creature> evolution{
          threads, breeding(), {.seed = 5, .degrees = {degree, degree, degree, degree}}};
      EXPECT_EQ(evolution.run(founders(41)).population, expected);
      EXPECT_EQ(async(threads, [&] { return evolution.run(founders(41)); }).get().population,
                expected);
      EXPECT_EQ(evolution.run(founders(1)).population, bred_serially(founders(1), 5));
    }
  }
}

TEST(pool_evolution, each_phase_runs_on_as_many_threads_as_its_degree) {
  pool threads{5};
  for (const evolution_degrees degrees : {evolution_degrees{1, 2, 3, 4}, {4, 3, 1, 2}}) {
    meeting terminating{degrees.terminate};
    meeting selecting{degrees.select};
    meeting evolving{degrees.evolve};
    meeting filtering{degrees.filter};
    const auto never = [&](const creature&) {
      terminating.attend();
      return false;
    };
    const auto better_at = [](meeting& place) {
      return [&place](const creature& a, const creature& b) {
        place.attend();
        return a < b;
      };
    };
    const pool_evolution<creature> evolution{
        threads,
        {.terminate = until_any(never, 1),
         .select = tournaments(200, 2, better_at(selecting)),
         .evolve = [&](creature&, random_stream&) { evolving.attend(); },
         .filter = keep_best(better_at(filtering))},
        {.degrees = degrees}};
    EXPECT_EQ(evolution.run(founders(200)).generation, 1);
    EXPECT_EQ(terminating.threads(), degrees.terminate);
    EXPECT_EQ(selecting.threads(), degrees.select);
    EXPECT_EQ(evolving.threads(), degrees.evolve);
    EXPECT_GE(filtering.threads(), degrees.filter);  // Its later loops may get other threads.
  }
}

TEST(pool_evolution, termination_comes_first_and_the_filter_sees_both_generations) {
  using owned = std::vector<std::unique_ptr<int>>;
  pool threads{1};
  std::string log;
  const pool_evolution<std::unique_ptr<int>> evolution{
      threads,
      {.terminate =
           [&](const owned& all, const evolution_phase&) {
             log += 't';
             return all.size() == 3;
           },
       .select =
           [&](const owned& all, owned& selected, const evolution_phase&) {
             log += 's';
             selected.push_back(std::make_unique<int>(*all.back()));
           },
       .evolve =
           [&](std::unique_ptr<int>& one, random_stream&) {
             log += 'e';
             *one *= 2;
           },
       .filter =
           [&](owned& parents, owned& offspring, const evolution_phase&) {
             log += 'f';
             parents.push_back(std::move(offspring.at(0)));
           }}};
  owned first;
  first.push_back(std::make_unique<int>(3));
  auto result = evolution.run(std::move(first));
  EXPECT_EQ(log, "tseftseft");
  EXPECT_EQ(*result.population.at(0), 3);
  EXPECT_EQ(*result.population.at(2), 12);
  EXPECT_EQ(evolution.run(std::move(result.population)).generation, 0);
  EXPECT_EQ(log, "tseftseftt");
}

TEST(pool_evolution, steps_reach_the_same_generations) {
  pool threads{2};
  const pool_evolution<creature> evolution{threads, breeding(), {.seed = 2}};
  evolution_state<creature> state{founders(9)};
  while (evolution.step(state))
    EXPECT_EQ(state.population, bred_serially(founders(9), 2, state.generation));
  EXPECT_EQ(state.generation, lifetime);
}

TEST(pool_evolution, a_cancelled_run_resumes_to_the_same_result) {
  pool threads{3};
  std::atomic<bool> stop{false};
  std::atomic<std::size_t> calls{0};
  const auto interrupted = [&](creature& one, random_stream& random) {
    if (++calls == 2 * litter + 1)
      stop = true;
    mutate(one, random);
  };
  const pool_evolution<creature> evolution{
      threads, breeding(interrupted), {.degrees = {.evolve = 1, .filter = 3}, .stop = &stop}};
  evolution_state<creature> state{founders(20)};
  EXPECT_THROW(evolution.resume(state), cancelled_error);
  EXPECT_EQ(calls, 2 * litter + 1);
  EXPECT_EQ(state.generation, 2);
  EXPECT_THROW(evolution.step(state), cancelled_error);
  stop = false;
  evolution.resume(state);
  EXPECT_EQ(state.population, bred_serially(founders(20), 0));
}

TEST(pool_evolution, the_exception_of_the_lowest_index_reaches_the_caller) {
  pool threads{4};
  meeting all{4};
  const auto faulty = [&](std::span<creature> selected, const evolution_phase& phase) {
    phase.for_each(selected.size(), [&](std::size_t i) {
      if (i < 10)
        return;
      all.attend();
      throw std::out_of_range{"at " + std::to_string(i)};
    });
  };
  evolution_state<creature> state{founders(8)};
  EXPECT_THAT([&] { pool_evolution<creature>(threads, breeding(faulty)).resume(state); },
              ThrowsMessage<std::out_of_range>("at 10"));
  EXPECT_EQ(state.population, founders(8));
}

TEST(pool_evolution, unusable_phases_are_refused) {
  pool threads{1};
  EXPECT_THAT([&] { pool_evolution<creature>(threads, breeding({})); },
              ThrowsMessage<input_error>(HasSubstr("needs the phase 'evolve'")));
  EXPECT_THAT([&] { return pool_evolution<creature>(threads, breeding()).run({}); },
              ThrowsMessage<input_error>(HasSubstr("empty population")));
  EXPECT_THROW(tournaments(0, 2), input_error);
  EXPECT_THROW(tournaments(2, 0), input_error);
}

double bowl(std::span<const double> x) {
  return (x[0] - 1) * (x[0] - 1) + (x[1] + 2) * (x[1] + 2);
}

const search_space plane = search_space::box(2, -5, 5);

TEST(minimize, finds_a_minimum) {
  pool threads{2};
  const troupe::best_point best =
      troupe::minimize(threads, {{"x", -5, 5}, {"y", -5, 5}},
                       [](std::span<const double> p) { return std::hypot(p[0] - 1, p[1] + 2); },
                       {.evaluations = 3000, .seed = 1});
  EXPECT_NEAR(best.x.at(0), 1, 1e-3);
  EXPECT_NEAR(best.x.at(1), -2, 1e-3);
}

TEST(minimize, every_form_of_function_matches_asking_and_telling) {
  const optimizer_options options{.evaluations = 500, .seed = 4};
  const auto excess = [](std::span<const double> x) { return std::max(0.0, x[0]); };
  const auto by_hand = [&](bool constrained) {
    optimizer search{plane, options};
    while (!search.done()) {
      const point_batch batch = search.ask();
      std::vector<double> values;
      std::vector<double> violations;
      for (std::size_t i = 0; i < batch.size(); ++i) {
        values.push_back(bowl(batch[i]));
        if (constrained)
          violations.push_back(excess(batch[i]));
      }
      search.tell(values, violations);
    }
    return search.best();
  };
  const auto batched = [](const point_batch& points, std::span<double> values) {
    for (std::size_t i = 0; i < points.size(); ++i)
      values[i] = bowl(points[i]);
  };
  const std::pair<search_function, bool> forms[] = {
      {bowl, false},
      {batched, false},
      {[&](std::span<const double> x, double& violation) {
         violation = excess(x);
         return bowl(x);
       },
       true},
      {[&](const point_batch& points, std::span<double> values, std::span<double> violations) {
         batched(points, values);
         for (std::size_t i = 0; i < points.size(); ++i)
           violations[i] = excess(points[i]);
       },
       true}};
  pool threads{3};
  for (const auto& [function, constrained] : forms) {
    const best_point expected = by_hand(constrained);
    EXPECT_EQ(expected.x.at(0) <= 0, constrained);
    for (const unsigned degree : {0, 1, 2}) {
      const best_point found =
          minimize(threads, plane, function, options, {.degree = degree, .part_size = degree});
      EXPECT_EQ(found.x, expected.x);
      EXPECT_EQ(found.id, expected.id);
    }
  }
}

TEST(search_loop, divides_a_batch_and_repeats_one_that_failed) {
  pool threads{4};
  optimizer search{plane, {.evaluations = 120, .population = 12}};
  meeting evaluating{3};
  bool broken = true;
  std::vector<double> told;
  search_loop loop{threads,
                   search,
                   [&](const point_batch& points, std::span<double> ids) {
                     if (broken)
                       throw std::out_of_range{"broken"};
                     if (told.empty())
                       evaluating.attend();
                     std::iota(ids.begin(), ids.end(), static_cast<double>(points.first));
                   },
                   {.degree = 3, .on_batch = [&](const point_batch&, auto values, auto) {
                      told.insert(told.end(), values.begin(), values.end());
                    }}};
  EXPECT_THROW(loop.step(), std::out_of_range);
  EXPECT_EQ(search.evaluations(), 0);
  broken = false;
  EXPECT_TRUE(loop.step());
  EXPECT_EQ(evaluating.threads(), 3);
  loop.run();
  EXPECT_FALSE(loop.step());
  std::vector<double> ids(120);
  std::iota(ids.begin(), ids.end(), 0.0);
  EXPECT_EQ(told, ids);
}

TEST(minimize, stops_on_request) {
  pool threads{2};
  const std::atomic<bool> stop{true};
  EXPECT_THROW(minimize(threads, plane, bowl, {}, {.stop = &stop}), cancelled_error);
}

}  // namespace
}  // namespace troupe::test
