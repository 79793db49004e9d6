#include <gmock/gmock.h>

#include "tests/actors/learn/model/examples.hpp"
#include "tests/actors/learn/model/reference_learner.hpp"

namespace troupe::learn {
namespace {

using test::plain_feature;
using test::predictions;
using test::raw_scores;
using plain_features = std::vector<plain_feature>;

constexpr std::uint32_t prime = 16777619;

struct sample {
  std::string line;
  plain_features features;  // With the constant, then `-q 12` and `--cubic 122` if they are wanted.
  double label, importance, base;
};

/// Names are numbers, so that the ids are known without the parser.
sample draw(test::dice& dice, bool crossed) {
  sample made{.label = std::array{-1.0, 1.0, 1.0, -1.0, 0.5}[dice.below(5)],
              .importance = std::array{1.0, 1.0, 0.5, 3.0, 0.0}[dice.below(5)],
              .base = dice.below(100) / 1024.0 + 1 / 64.0};
  std::ostringstream line;
  line.precision(10);
  line << made.label << ' ' << made.importance << ' ' << made.base;
  std::array<plain_features, 3> groups;
  for (const std::uint32_t group : {1U, 2U}) {
    line << " |" << group;
    for (unsigned left = dice.below(group == 1 ? 12 : 4); left > 0; --left) {
      const std::uint32_t name = dice.below(90);
      const double x = (1 + dice.below(64)) / (dice.below(3) == 0 ? -64.0 : 64.0);
      line << ' ' << name << ':' << x;
      groups[group].push_back({group + name, x});
      made.features.push_back(groups[group].back());
    }
  }
  made.line = line.str() + '\n';
  made.features.push_back({11650396, 1});
  if (!crossed)
    return made;
  const plain_features& b = groups[2];
  for (const auto& [id, x] : groups[1]) {
    for (const plain_feature& other : b)
      made.features.push_back({(id * prime) ^ other.id, x * other.x});
  }
  for (const auto& [id, x] : groups[1]) {
    for (std::size_t j = 0; j < b.size(); ++j) {
      for (std::size_t k = j; k < b.size(); ++k)
        made.features.push_back(
            {(((id * prime) ^ b[j].id) * prime) ^ b[k].id, x * b[j].x * b[k].x});
    }
  }
  return made;
}

TEST(learner, follows_the_reference_for_every_loss_and_update) {
  const std::vector<setting_list> variants{
      {},
      {{"bit_precision", "4"}},
      {{"quadratic", "12"}, {"quadratic", "21"}, {"cubic", "212"}},
      {{"power_t", "0.3"}, {"initial_t", "2"}},
      {{"initial_t", "5"}},
      {{"min_prediction", "-0.4"}, {"max_prediction", "0.7"}},
      {{"sgd", "true"}, {"initial_t", "4"}},
      {{"adaptive", "true"}},
      {{"normalized", "true"}},
      {{"invariant", "true"}},
      {{"adaptive", "true"}, {"normalized", "true"}},
      {{"normalized", "true"}, {"invariant", "true"}, {"power_t", "0.2"}},
      {{"l1", "0.002"}},
      {{"l2", "0.05"}},
      {{"l1", "0.01"}, {"l2", "0.1"}, {"sgd", "true"}, {"quadratic", "12"}, {"cubic", "122"}},
      {{"ftrl", "true"}},
      {{"ftrl", "true"}, {"ftrl_alpha", "0.1"}, {"ftrl_beta", "2"}, {"l1", "0.3"}, {"l2", "4"}},
  };
  test::dice dice{4};
  for (const char* loss : {"squared", "logistic", "hinge", "quantile"}) {
    for (setting_list given : variants) {
      given.emplace("loss_function", loss);
      if (!given.contains("ftrl"))
        given.emplace("learning_rate", "0.05");
      SCOPED_TRACE(testing::PrintToString(given));
      const model_settings chosen = model_settings::from(given);
      linear_learner learner{chosen};
      test::reference_learner reference{chosen};
      for (int round = 0; round < 150; ++round) {
        const sample s = draw(dice, given.contains("cubic"));
        ASSERT_NEAR(predictions(learner, s.line).at(0),
                    reference.learn(s.features, s.label, s.importance, s.base), 1e-4)
            << "example " << round << ": " << s.line;
      }
    }
  }
}

TEST(learner, classes_follow_the_reference) {
  test::dice dice{6};
  for (setting_list given : std::vector<setting_list>{
           {},
           {{"bit_precision", "3"}, {"loss_function", "logistic"}},
           {{"quadratic", "12"}, {"cubic", "122"}, {"loss_function", "hinge"}},
           {{"sgd", "true"}, {"learning_rate", "0.05"}},
           {{"l1", "0.001"}, {"l2", "0.01"}},
           {{"ftrl", "true"}, {"ftrl_alpha", "0.1"}}}) {
    given.emplace("oaa", "5");
    SCOPED_TRACE(testing::PrintToString(given));
    linear_learner learner{model_settings::from(given)};
    test::reference_learner reference{learner.chosen()};
    for (int round = 0; round < 150; ++round) {
      const sample s = draw(dice, given.contains("cubic"));
      const unsigned label = 1 + dice.below(5);
      const std::string line = std::to_string(label) + ' ' + std::to_string(s.importance) +
                               s.line.substr(s.line.find(" |"));
      ASSERT_THAT(raw_scores(learner, line),
                  testing::Pointwise(testing::DoubleNear(1e-4),
                                     reference.learn_class(s.features, label, s.importance)))
          << "example " << round << ": " << line;
    }
  }
}

TEST(learner, the_best_class_is_predicted_and_the_lowest_wins_a_tie) {
  linear_learner learner{model_settings::from({{"oaa", "3"}, {"noconstant", "true"}})};
  predictions(learner, "3 | a\n2 | b\n");
  EXPECT_THAT(predictions(learner, "| a\n| b\n| new\n"), testing::ElementsAre(3, 2, 1));
}

TEST(learner, a_held_out_example_changes_neither_weights_nor_range) {
  linear_learner with{model_settings::from({})};
  linear_learner without{model_settings::from({})};
  formats::example_batch batch = test::parse("1 | a\n9 | a\n");
  batch.holdout = shared_array<std::uint8_t>::copy_of(std::vector<std::uint8_t>{0, 1});
  const float held_out = with.process(batch, true).outcomes[1].prediction;
  predictions(without, "1 | a\n");
  EXPECT_EQ(held_out, predictions(without, "| a").at(0));
  EXPECT_EQ(raw_scores(with, "| a"), raw_scores(without, "| a"));
  EXPECT_EQ(with.saved_state(), without.saved_state());
}

TEST(learner, folding_the_penalties_keeps_the_scores) {
  linear_learner learner{model_settings::from({{"l1", "0.05"}, {"l2", "0.2"}})};
  predictions(learner, "1 | 1 2\n-1 | 2 3\n1 | 1\n");
  const float stored = learner.table().slots()[1].weight;
  const float effective = saved_penalties(learner.saved_state()).effective(stored);
  const float before = raw_scores(learner, "| 1 3").at(0);
  learner.rule().fold_penalties();
  EXPECT_LT(effective, stored);
  EXPECT_EQ(learner.table().slots()[1].weight, effective);
  EXPECT_NEAR(raw_scores(learner, "| 1 3").at(0), before, 1e-6);
}

TEST(learner, a_huge_importance_follows_the_reference) {
  const model_settings chosen = model_settings::from({{"loss_function", "logistic"}});
  linear_learner learner{chosen};
  test::reference_learner reference{chosen};
  for (const int y : {1, -1, -1, 1, 1}) {
    EXPECT_NEAR(predictions(learner, std::to_string(y) + " 1e6 | 7").at(0),
                reference.learn({{7, 1}, {11650396, 1}}, y, 1e6, 0), 1e-4);
  }
}

TEST(learner, batch_boundaries_change_nothing) {
  const model_settings chosen = model_settings::from({{"quadratic", "::"}});
  linear_learner by_line{chosen};
  linear_learner at_once{chosen};
  test::dice dice{5};
  std::string text;
  std::vector<float> expected;
  for (int round = 0; round < 300; ++round) {
    const std::string line = draw(dice, false).line;
    text += line;
    expected.push_back(predictions(by_line, line).at(0));
  }
  EXPECT_EQ(predictions(at_once, text), expected);
}

TEST(learner, extreme_values_leave_the_model_usable) {
  linear_learner learner{model_settings::from({})};
  predictions(learner, "1 | a:1e-40 b:1e19 c:1e-25 d:-1e19 e:1e-40\n-1 1e-30 | f:1e-30\n");
  predictions(learner, "1 | g\n1 | g\n1 | g\n1 | g\n");
  EXPECT_GT(predictions(learner, "| g a:1e-40 b:1e19 f:1e-30").at(0), 0.5);
}

TEST(interactions, pieces_add_up_to_the_whole_on_every_pass) {
  const formats::example_batch batch = test::parse("|a 1 2 3 4 5 6:2 |b 7:3 8 9");
  const auto passes = [&](std::vector<std::string> terms, std::size_t capacity) {
    interactions crossed{std::move(terms), capacity};
    crossed.load(batch[0]);
    std::vector<std::pair<std::uint32_t, float>> seen;
    for (int pass = 0; pass < 2; ++pass) {
      crossed.for_each_piece([&](formats::feature_span piece) {
        EXPECT_LE(piece.size, capacity);
        for (std::size_t i = 0; i < piece.size; ++i)
          seen.emplace_back(piece.ids[i], piece.values[i]);
      });
    }
    return seen;
  };
  const auto whole = passes({"aa", "ab", "bb", "abb", "ac"}, 1000);
  EXPECT_EQ(whole.size(), 2 * (21 + 18 + 6 + 36));
  EXPECT_EQ(passes({"abab"}, 1000).size(), 2 * 21 * 6);
  EXPECT_EQ(passes({"abab"}, 5), passes({"aabb"}, 1000));
  for (const std::size_t capacity : {1U, 7U, 80U, 81U})
    EXPECT_EQ(passes({"::", "bab"}, capacity), whole);
}

// The expected terms are those that Vowpal Wabbit's --audit lists.
TEST(interactions, terms_have_the_order_of_vowpal_wabbit) {
  const formats::example_batch batch = test::parse("|2 0 |1 0 |3 0");
  const auto expect = [&](std::vector<std::string> written, const std::vector<std::string>& terms) {
    std::vector<std::uint32_t> expected;
    for (const std::string& term : terms) {
      expected.push_back(0);
      for (const char group : term)
        expected.back() = (expected.back() * prime) ^ static_cast<std::uint32_t>(group - '0');
    }
    interactions crossed{std::move(written)};
    crossed.load(batch[0]);
    std::vector<std::uint32_t> ids;
    crossed.for_each_piece(
        [&](formats::feature_span all) { ids.assign(all.ids, all.ids + all.size); });
    EXPECT_EQ(ids, expected);
  };
  expect({":::"}, {"111", "112", "122", "222", "113", "321", "223", "133", "233", "333"});
  expect({"21", "12", "31", ":3"}, {"13", "21", "23", "33"});
  expect({"2::"}, {"112", "122", "213", "222", "223", "233"});
  expect({"3121"}, {"1123"});
  expect({"3:", "12", "123"}, {"12", "31", "32", "33", "123"});
}

}  // namespace
}  // namespace troupe::learn
