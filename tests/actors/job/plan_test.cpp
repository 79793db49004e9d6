#include "actors/job/plan/plan.hpp"

#include "actors/job/spec/options.hpp"
#include "tests/actors/job/toy_kinds.hpp"
#include "tests/scratch.hpp"

namespace troupe {
namespace {

using test::refusal;
using testing::ElementsAre;
using testing::HasSubstr;

class planning : public testing::Test {
 protected:
  planning() {
    test::register_toy_kinds();
    work.add("a", "source");
  }

  std::vector<int> ranks_of(const placement& on, const std::vector<int>& node_of_rank) {
    work["a"].on(on);
    return jobs::make_plan(work, node_of_rank).front().ranks;
  }

  actor_spec& add_sink(const std::string& name, const std::string& output) {
    return work.add(name, "sink").in("numbers", "a.numbers").set("output", output);
  }

  std::string mistake() {
    return refusal([&] { work.check(); });
  }

  job work;
  test::scratch folder;
};

TEST_F(planning, resolves_ports_and_calls_to_positions) {
  work.add("r", "relay").in("numbers", "b.numbers").in("numbers", "a.numbers");
  work.add("b", "source");
  work.add("c", "client").uses("lookup", "s");
  work.add("s", "server");
  const auto plan = jobs::make_plan(work, {});
  ASSERT_EQ(plan.size(), 5U);
  EXPECT_EQ(plan[1].type, find_kind("relay"));
  ASSERT_EQ(plan[1].inputs.size(), 1U);
  EXPECT_THAT(plan[1].inputs[0], ElementsAre(testing::FieldsAre(2, 0), testing::FieldsAre(0, 0)));
  EXPECT_THAT(plan[3].uses, ElementsAre(4));
}

TEST_F(planning, tells_a_check_which_optional_links_are_connected) {
  work.add("r", "relay").in("numbers", "a.numbers");
  work.add("c", "client").uses("lookup", "s");
  work.add("s", "server");
  const auto plan = jobs::make_plan(work, {});
  EXPECT_TRUE(plan[1].parameters.connected("in.numbers"));
  EXPECT_TRUE(plan[2].parameters.connected("uses.lookup"));
  EXPECT_FALSE(plan[2].parameters.connected("in.lookup"));
  EXPECT_FALSE(plan[0].parameters.connected("in.numbers"));
}

TEST_F(planning, slow_checkpoints_come_less_often_unless_the_interval_is_given) {
  using std::chrono::seconds;
  EXPECT_EQ(jobs::checkpoint_interval({}, seconds{2}), seconds{60});
  EXPECT_EQ(jobs::checkpoint_interval({}, seconds{30}), seconds{300});
  EXPECT_EQ(jobs::checkpoint_interval({.checkpoint_every = seconds{5}}, seconds{30}), seconds{5});
}

TEST_F(planning, places_instances) {
  const std::vector<int> nodes{0, 0, 2, 2, 0};
  EXPECT_THAT(jobs::make_plan(work, nodes).front().ranks, ElementsAre(0, 1, 2, 3, 4));
  EXPECT_THAT(ranks_of(each_node, nodes), ElementsAre(0, 2));
  EXPECT_THAT(ranks_of(4, nodes), ElementsAre(4));
  EXPECT_THAT(ranks_of(std::vector{3, 1}, nodes), ElementsAre(3, 1));
}

TEST_F(planning, holds_ranks_against_a_job_only_when_they_are_known) {
  EXPECT_THAT(ranks_of(2, {}), ElementsAre(2));
  EXPECT_THAT(refusal([&] { ranks_of(2, {0, 0}); }),
              HasSubstr("actor 'a': there is no rank 2 in a run on 2 ranks"));
}

TEST_F(planning, lays_given_parameters_over_defaults) {
  work["a"].set("tags", "one");
  const settings chosen = jobs::make_plan(work, {}).front().parameters;
  EXPECT_EQ(chosen.get<int>("count"), 3);
  EXPECT_FALSE(chosen.given("count"));
  EXPECT_THAT(chosen.get<std::vector<std::string>>("tags"), ElementsAre("one"));
  EXPECT_FALSE(chosen.has("scale"));
  EXPECT_THROW((void)chosen.at("scale"), error);
  EXPECT_EQ(refusal([&] { (void)chosen.get<bool>("count"); }),
            "actor 'a': expected true or false, not 3");
}

TEST_F(planning, refuses_bad_names_in_the_builder) {
  EXPECT_EQ(refusal([&] { work.add("a", "relay"); }), "there is already an actor named 'a'");
  EXPECT_EQ(refusal([&] { work["b"]; }), "unknown actor 'b'; did you mean 'a'?");
  EXPECT_EQ(refusal([] { job{}.check(); }), "the job has no actors");
  EXPECT_THROW(job_result{}["a"], error);
}

TEST_F(planning, accepts_streams_that_part_and_meet_again) {
  work.add("left", "relay").in("numbers", "a.numbers");
  work.add("right", "relay").in("numbers", "a.numbers");
  add_sink("end", "-").in("numbers", "left.numbers").in("numbers", "right.numbers");
  EXPECT_NO_THROW(work.check());
}

TEST_F(planning, refuses_two_outputs_to_one_file) {
  std::filesystem::create_directory_symlink(folder.path(), folder.path("alias"));
  add_sink("x", folder.path("out"));
  add_sink("y", folder.path("alias/./out"));
  EXPECT_THAT(mistake(), HasSubstr("'x.output' and 'y.output' would both write"));
}

TEST_F(planning, shares_devices_but_not_standard_streams) {
  work["a"].set("data", "-");
  add_sink("x", "/dev/null");
  add_sink("y", "/dev/null");
  add_sink("z", "-");
  EXPECT_NO_THROW(work.check());
  work["x"].set("output", "-");
  EXPECT_THAT(mistake(), HasSubstr("both write standard output"));
  work["x"].set("earlier", "-");
  EXPECT_THAT(mistake(), HasSubstr("both read standard input"));
}

TEST_F(planning, lets_only_its_own_actor_replace_an_input) {
  const std::string model = folder.write("model", "old");
  std::filesystem::create_hard_link(model, folder.path("twin"));
  add_sink("x", model).set("earlier", model);
  EXPECT_NO_THROW(work.check());
  work["a"].set("data", folder.path("twin"));
  EXPECT_THAT(mistake(), HasSubstr("'x.output' would overwrite"));
}

TEST_F(planning, leaves_the_key_after_to_a_kind_that_has_such_a_parameter) {
  if (find_kind("delayed") == nullptr)
    register_kind({.name = "delayed", .parameters = {{.name = "after"}}});
  work.add("own", "delayed").set("after", "a");
  work.add("ordered", "server").set("after", "a");
  const auto plan = jobs::make_plan(work, {});
  EXPECT_EQ(plan[1].parameters.get<std::string>("after"), "a");
  EXPECT_THAT(plan[1].after, ElementsAre());
  EXPECT_THAT(plan[2].after, ElementsAre(0));
}

TEST_F(planning, registry_refuses_names_that_are_taken) {
  EXPECT_THROW(register_kind({.name = "source"}), error);
  EXPECT_THROW(register_kind({.name = "odd", .parameters = {{.name = "on"}}}), error);
  EXPECT_EQ(find_kind("odd"), nullptr);
  EXPECT_TRUE(std::ranges::is_sorted(kind_names()));
}

TEST_F(planning, loads_a_plugin_once) {
  work.options.plugins = {GOOD_PLUGIN, GOOD_PLUGIN};
  work.add("p", "plugged");
  EXPECT_NO_THROW(work.check());
  EXPECT_NO_THROW(work.check());
}

TEST_F(planning, says_each_time_why_a_plugin_is_useless) {
  const std::map<std::string, std::string> causes{
      {CLASHING_PLUGIN, "already a kind named 'source'"},
      {EMPTY_PLUGIN, "it registers no kind"},
      {folder.path("absent.so"), "No such file"},
      {folder.write("text.so", "not a library"), "cannot load plug-in"}};
  for (const auto& [path, cause] : causes) {
    work.options.plugins = {path};
    EXPECT_THAT(mistake(), HasSubstr(cause));
    EXPECT_THAT(mistake(), HasSubstr(cause));
  }
}

}  // namespace
}  // namespace troupe
