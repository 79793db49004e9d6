#include <atomic>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include <gmock/gmock.h>

#include <troupe/evolve.hpp>
#include <troupe/runtime.hpp>
#include <troupe/tasks.hpp>

namespace troupe {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

struct mesh {
  double best_sweep = 30;
};

double drag(const mesh& wing, double sweep, double twist) {
  return std::hypot(sweep - wing.best_sweep, twist - 2);
}

scored design_wing(runtime& host, const mesh& wing) {
  // clang-format off
  troupe::job job{{.seed = 7}};
  auto trials = job.add("trials", troupe::tasks{[&](const troupe::candidate& c) {
    return drag(wing, c["sweep"], c["twist"]);
  }}, troupe::each_rank);
  auto search = job.add("search", troupe::evolve{
      .space = {{"sweep", 0, 45}, {"twist", -5, 5}}, .evaluations = 2000, .evaluate = trials});
  troupe::scored best = host.run(job)[search].best;
  // clang-format on
  return best;
}

template <class Function>
evolve::result search_with(runtime& host, Function function, evolve wanted) {
  job work{{.seed = 7, .quiet = true}};
  wanted.evaluate = work.add("trials", tasks{function}, each_rank);
  const auto search = work.add("search", wanted);
  return host.run(work)[search];
}

TEST(evolve, gives_every_rank_the_best_point_of_a_single_or_a_batch_function) {
  runtime host;
  const scored best = design_wing(host, {});
  EXPECT_NEAR(best["sweep"], 30, 1e-2);
  EXPECT_EQ(best.value, drag({}, best["sweep"], best["twist"]));
  EXPECT_THAT(host.all_gather(best.value), testing::Each(best.value));
  EXPECT_THAT([&] { return best["swep"]; }, ThrowsMessage<input_error>(HasSubstr("'sweep'")));

  const auto many = [](std::span<const candidate> batch) {
    std::vector<double> drags;
    for (const candidate& each : batch)
      drags.push_back(drag({}, each["sweep"], each["twist"]));
    return drags;
  };
  const evolve wanted{.space = {{"sweep", 0, 45}, {"twist", -5, 5}}, .evaluations = 2000};
  EXPECT_EQ(search_with(host, many, wanted).best.value, best.value);
}

TEST(evolve, takes_constraints_and_failures_from_a_function) {
  runtime host;
  const auto function = [](const candidate& point) {
    if (point.text("shape") == "flat")
      throw std::runtime_error{"too flat"};
    return evaluation{point["size"], {point["size"] - 6}};
  };
  const evolve::result found =
      search_with(host, function,
                  {.space = {search_parameter::integer("size", 0, 9),
                             search_parameter::choice("shape", {"flat", "round"})},
                   .maximize = true,
                   .starts = {{1, 1}}});
  EXPECT_EQ(found.best.value, 6);
  EXPECT_EQ(found.best.text("shape"), "round");
  EXPECT_EQ(found.failed, 10);
  EXPECT_EQ(found.stopped_by, "exhausted");
}

TEST(evolve, prunes_a_function_that_reports_its_steps) {
  runtime host;
  std::atomic<int> epochs = 0;
  const auto loss_after = [&](int epoch, double rate) {
    ++epochs;
    return std::abs(std::log(rate)) + 1.0 / epoch;
  };
  const auto train = [&](const troupe::candidate& c) {
    double loss = 0;
    for (int epoch = 1; epoch <= 20; ++epoch) {
      loss = loss_after(epoch, c["rate"]);
      if (!c.report(loss))
        break;
    }
    return loss;
  };
  const evolve::result found = search_with(
      host, train,
      {.space = {search_parameter::log("rate", 0.1, 100)}, .evaluations = 200, .prune = true});
  EXPECT_NEAR(found.best.value, 0.05, 1e-3);
  EXPECT_EQ(found.failed, 0);
  const std::vector<int> all = host.all_gather(epochs.load());
  EXPECT_LT(std::reduce(all.begin(), all.end()), 200 * 20 * 3 / 4);
}

TEST(evolve, stops_when_the_predicate_says_so) {
  runtime host;
  job work{{.quiet = true}};
  const auto third = [](const search_status& now) { return now.generations == 3; };
  const auto search = work.add("search", evolve{.space = {{"a", 0, 1}},
                                                .expr = "a",
                                                .algorithm = search_algorithm::genetic,
                                                .population = 10,
                                                .stop = third});
  const evolve::result found = host.run(work)[search];
  EXPECT_EQ(found.stopped_by, "predicate");
  EXPECT_EQ(found.evaluations, 30);
}

}  // namespace
}  // namespace troupe
