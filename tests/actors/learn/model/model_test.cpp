#include <gmock/gmock.h>

#include <troupe/model.hpp>

#include "tests/scratch.hpp"

namespace troupe {
namespace {

using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;

template <class Call>
void expect_refused(Call call, const std::string& message) {
  EXPECT_THAT(call, testing::ThrowsMessage<input_error>(HasSubstr(message)));
}

TEST(model, the_example_in_the_manual_learns) {
  const test::scratch folder;
  const std::string path = folder.write("model", "");

  auto reviews = troupe::model::from_flags("--loss_function logistic --link logistic -q tu");
  reviews.learn("1 |text a fine film |user age:0.3");
  reviews.learn({.label = -1, .namespaces = {{"text", {{"dull"}}}, {"user", {{"age", 0.5}}}}});
  reviews.save(path);

  const float chance = troupe::model::load(path).predict("|text dull |user age:0.5").value;
  EXPECT_THAT(chance, testing::AllOf(testing::Gt(0), testing::Lt(0.5)));
}

// The expected numbers are Vowpal Wabbit's.
TEST(model, learns_lines_and_goes_on_from_its_file) {
  model first = model::from_flags("-b 8 -q ab --loss_function=logistic");
  EXPECT_EQ(first.learn("1 |a x y:2 |b z").value, 0);
  first.learn("-1 2 |a y |b w:0.5\n");
  const test::scratch folder;
  const std::string path = folder.write("model", "old");
  first.save(path);
  model second = model::load(path, {{"link", "logistic"}});
  second.learn("1 |a x |b w z");
  const model::prediction found = second.predict("-1 |a y |b w:0.5");
  EXPECT_THAT(found.raw, Pointwise(FloatNear(1e-4F), {-0.330158F}));
  EXPECT_NEAR(found.value, 0.418202, 1e-4);
  EXPECT_EQ(second.predict("-1 |a y |b w:0.5").value, found.value);
}

TEST(model, a_structured_example_equals_its_line) {
  const model::options chosen{
      {"oaa", "3"}, {"probabilities", "true"}, {"quadratic", " a"}, {"ngram", "2"}};
  model by_parts{chosen};
  model by_line = model::from_flags(R"(--oaa 3 --probabilities -q " a" --ngram 2)");
  const model::example parts{
      .label = 2,
      .importance = 0.1F,
      .namespaces = {{"", {{"x"}, {"7", 1e-3F}, {"", 3}}}, {"age", {{"y", -0.7F}, {"z", 0}}}}};
  const char* const line = "2 0.1 | x 7:1e-3 :3 |age y:-0.7 z:0";
  for (int round = 0; round < 3; ++round)
    EXPECT_EQ(by_parts.learn(parts).raw, by_line.learn(line).raw);
  const model::prediction found = by_parts.predict({.namespaces = parts.namespaces});
  EXPECT_EQ(found.value, 2);
  EXPECT_EQ(found.probabilities, by_line.predict(line).probabilities);
  EXPECT_GT(found.probabilities.at(1), found.probabilities.at(0));
}

TEST(model, bad_examples_are_refused_and_change_nothing) {
  model learner{{{"oaa", "3"}}};
  learner.learn("2 | a");
  const std::vector<float> before = learner.predict("| a").raw;
  expect_refused([&] { learner.learn("1 | a:1,5"); }, "column 7");
  expect_refused([&] { learner.learn("1 | a\n1 | b"); }, "one example");
  expect_refused([&] { learner.predict(""); }, "one example");
  expect_refused([&] { learner.learn("1| a"); }, "no label");
  expect_refused([&] { learner.learn({.label = 7}); }, "7");
  expect_refused([&] { learner.learn({.label = 1, .importance = -1}); }, "negative");
  expect_refused([&] { learner.learn({1, 1, {{"", {{"a", INFINITY}}}}}); }, "not finite");
  expect_refused([&] { learner.learn({1, 1, {{"", {{"a b"}}}}}); }, "'a b'");
  expect_refused([&] { learner.learn({1, 1, {{"n:2", {{"a"}}}}}); }, "'n:2'");
  EXPECT_EQ(learner.predict("| a").raw, before);
}

TEST(model, bad_settings_and_files_are_refused) {
  expect_refused([] { model::from_flags("--los_function hinge"); }, "--loss_function");
  expect_refused([] { model::from_flags("--passes 2"); }, "not a flag of a model");
  expect_refused([] { model::from_flags("-b"); }, "needs a value");
  expect_refused([] { model::from_flags("-b x"); }, "must be a number");
  expect_refused([] { model::from_flags("--shards 2"); }, "shards");
  expect_refused([] { model::load(FIXTURES "/version1.model", {{"oaa", "3"}}); }, "conflicts");
  expect_refused([] { model::load(FIXTURES "/missing"); }, "missing");
}

}  // namespace
}  // namespace troupe
