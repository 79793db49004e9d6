#include <atomic>
#include <map>

#include <troupe/evaluate.hpp>
#include <troupe/job.hpp>
#include <troupe/job_actor.hpp>
#include <troupe/tasks.hpp>

#include "tests/cluster/fixture.hpp"

namespace troupe::test {
namespace {

constexpr std::uint64_t points = 40;

std::vector<variable> grid_variables(const settings& = {}) {
  return {{"size", variable::type::integer, 0, points - 1},
          {.name = "shape", .holds = variable::type::choice, .choices = {"0.5", "round"}}};
}

/// Asks for all sizes in one batch, and reports each score or reason.
class grid_search final : public job_actor {
 public:
  using job_actor::job_actor;

 private:
  caf::message_handler start() override {
    const auto variables = std::make_shared<const std::vector<variable>>(grid_variables());
    candidate_batch all;
    for (std::uint64_t n = 0; n < points; ++n)
      all.items.push_back(
          {n, 7 * n, {static_cast<double>(n), static_cast<double>(n % 2)}, variables});
    send(used("evaluate").back(), std::move(all));
    waiting_ = hold();
    return {[this](const evaluation_batch& answers) {
      report("messages", ++messages_);
      for (const evaluation& each : answers.items) {
        report(std::to_string(each.number), each.failed() ? value{each.reason} : value{each.value});
        if (++answered_ == points)
          waiting_.reset();
      }
    }};
  }

  hold_token waiting_;
  std::uint64_t answered_ = 0;
  int messages_ = 0;
};

struct grid {
  struct result {
    std::map<std::uint64_t, double> scores;
    std::map<std::uint64_t, std::string> reasons;
    int messages = 0;
  };

  void describe(actor_spec& actor) const { actor.set("kind", "grid").uses("evaluate", evaluate); }

  static result read(const value::table& reports) {
    result all{.messages = reports.at("messages").as<int>()};
    for (std::uint64_t n = 0; n < points; ++n) {
      const value& answer = reports.at(std::to_string(n));
      if (std::holds_alternative<double>(answer.data))
        all.scores[n] = answer.as<double>();
      else
        all.reasons[n] = answer.as<std::string>();
    }
    return all;
  }

  std::string evaluate;
};

class doubler final : public job_actor {
 public:
  using job_actor::job_actor;

 private:
  caf::message_handler start() override {
    return {[](const candidate_batch& batch) {
      evaluation_batch answers;
      for (const candidate& each : batch.items)
        answers.items.emplace_back(2 * each["size"]).number = each.number;
      return answers;
    }};
  }
};

void register_scaled() {
  register_task_kind({.name = "scaled",
                      .help = "Multiplies the size by a factor",
                      .parameters = {{"factor", parameter::type::real, "The factor", 3.0}},
                      .prepare = [](const settings& given) {
                        const auto factor = given.get<double>("factor");
                        return evaluator{
                            [factor](std::span<const candidate> batch, const std::atomic<bool>&) {
                              return std::vector<evaluation>{factor * batch[0]["size"]};
                            }};
                      }});
}

class trials : public cluster_test {
 protected:
  trials() {
    if (find_kind("grid") != nullptr)
      return;
    register_task_kinds();
    register_scaled();
    register_kind(
        {.name = "grid",
         .calls = {{.name = "evaluate", .protocol = "evaluate", .proposes = grid_variables}},
         .spawn = spawner<grid_search>});
    register_kind({.name = "doubler", .serves = {"evaluate"}, .spawn = spawner<doubler>});
  }

  grid::result search_with(const tasks& objective) {
    job work;
    const auto workers = work.add("trials", objective, each_rank);
    const auto search = work.add("search", grid{.evaluate = workers});
    return host.run(work)[search];
  }
};

TEST_F(trials, each_candidate_is_evaluated_once_by_the_function_of_the_rank_that_has_it) {
  std::atomic<std::uint64_t> calls = 0;
  const grid::result found = search_with(tasks{[&](const candidate& c) {
    ++calls;
    return c["size"] + static_cast<double>(c.seed) + (c.text("shape") == "round" ? 0 : c["shape"]);
  }});
  ASSERT_EQ(found.scores.size(), points);
  for (const auto& [n, score] : found.scores)
    EXPECT_EQ(score, 8.0 * static_cast<double>(n) + (n % 2 == 0 ? 0.5 : 0));
  EXPECT_EQ(found.messages, points);
  std::uint64_t total = 0;
  for (const std::uint64_t each : host.all_gather(calls.load()))
    total += each;
  EXPECT_EQ(total, points);
}

TEST_F(trials, a_batch_function_gets_batches) {
  const auto sizes = [](std::span<const candidate> batch) {
    return std::vector(batch.size(), static_cast<double>(batch.size()));
  };
  const grid::result found = search_with(tasks{sizes, {.batch = 16}});
  EXPECT_EQ(found.messages, 3);
  EXPECT_EQ(found.scores.at(0), 16);
  EXPECT_EQ(found.scores.at(39), 8);
  const tasks too_few{[](std::span<const candidate>) { return std::vector{1.0}; }};
  EXPECT_THAT([&] { search_with(too_few); },
              ThrowsMessage<error>(HasSubstr("gave 1 evaluations for 40 candidates")));
}

TEST_F(trials, an_exception_or_a_nan_fails_only_its_evaluation) {
  const auto fragile = [](const candidate& c) -> evaluation {
    if (c.number == 3)
      throw std::runtime_error{"mesh\ntangled"};
    return {c.number == 4 ? NAN : 1.0, {c.number == 5 ? NAN : 0.0}};
  };
  const std::map<std::uint64_t, std::string> expected{
      {3, "mesh tangled"}, {4, "the score is NaN"}, {5, "a constraint is NaN"}};
  EXPECT_EQ(search_with(tasks{fragile, {.batch = 8}}).reasons, expected);
}

TEST_F(trials, a_wrong_name_fails_the_job) {
  EXPECT_THAT([&] { search_with(tasks{[](const candidate& c) { return c["sise"]; }}); },
              ThrowsMessage<input_error>(HasSubstr("'sise'; did you mean 'size'?")));
  EXPECT_THAT([&] { search_with(tasks{[](const candidate& c) { return c["shape"]; }}); },
              ThrowsMessage<input_error>(HasSubstr("'round' of 'shape' is no number")));
}

TEST_F(trials, any_actor_can_serve_the_protocol) {
  job work;
  work.add("server", "doubler", host.size() - 1);
  const auto search = work.add("search", grid{"server"});
  EXPECT_EQ(host.run(work)[search].scores.at(21), 42);
}

TEST_F(trials, a_program_can_register_a_task_kind) {
  job work;
  work.add("trials", "tasks").set("task", value::table{{"kind", "scaled"}});
  EXPECT_THAT([&] { work.check(); }, ThrowsMessage<input_error>(HasSubstr("no actor asks for")));
  const auto search = work.add("search", grid{"trials"});
  EXPECT_EQ(host.run(work)[search].scores.at(5), 15);
  EXPECT_THAT(register_scaled, ThrowsMessage<error>(HasSubstr("already a task kind")));
  work["trials"].keys.erase("task");
  EXPECT_THAT([&] { work.check(); }, ThrowsMessage<input_error>(HasSubstr("needs a task")));
}

}  // namespace
}  // namespace troupe::test
