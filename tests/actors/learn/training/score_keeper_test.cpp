#include "actors/learn/training/score_keeper.hpp"

#include <gmock/gmock.h>

#include "tests/actors/learn/model/examples.hpp"
#include "tests/actors/learn/model/reference_learner.hpp"

namespace troupe::learn {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Without `raw`, the raw scores are the predictions.
batch_results results_of(const std::vector<float>& predictions,
                         const std::vector<float>& raw = {}) {
  batch_results results{shared_array<outcome>{predictions.size()},
                        shared_array<float>::copy_of(raw.empty() ? predictions : raw)};
  for (std::size_t i = 0; i < predictions.size(); ++i)
    results.outcomes[i] = {predictions[i], false, 2};
  return results;
}

TEST(score_keeper, writes_predictions_and_rows_as_vowpal_wabbit_does) {
  score_keeper scores{model_settings::from({}), true, true};
  const report_text text =
      scores.add(test::parse("1 | a\n1 3 x| a\n'y | a\n| a"),
                 results_of({0, -0.25F, 12.0000009F, -3e10F}, {2, -0.5F, -INFINITY, NAN}));
  EXPECT_EQ(text.predictions, "0\n-0.250000 x\n12.000001 y\n-30000001024\n");
  EXPECT_EQ(text.raw, "2\n-0.500000 x\n-inf y\nnan\n");
  EXPECT_EQ(
      text.progress,
      "1.000000 1.000000            1            1.0         1.0000         0.0000        2\n"
      "1.421875 1.562500            2            4.0         1.0000        -0.2500        2\n");
  EXPECT_EQ(scores.examples(), 4);
}

TEST(score_keeper, writes_classes_as_vowpal_wabbit_does) {
  const formats::example_batch batch = test::parse("1 'x | a");
  const batch_results results = results_of({2}, {0, std::log(3.0F)});
  score_keeper plain{model_settings::from({{"oaa", "2"}}), true, true};
  const report_text text = plain.add(batch, results);
  EXPECT_EQ(text.predictions, "2 x\n");
  EXPECT_EQ(text.raw, " 1:0 2:1.09861 x\n");
  EXPECT_EQ(plain.average_loss(), 1);

  score_keeper linked{model_settings::from({{"oaa", "2"}, {"probabilities", "true"}}), true, false};
  const report_text odds = linked.add(batch, results);
  EXPECT_EQ(odds.predictions, "1:0.4 2:0.6 x\n");
  EXPECT_THAT(odds.progress, testing::EndsWith("  1         2(60%)        2\n"));
  EXPECT_THAT(linked.summary({"data", true}, 1), HasSubstr("multiclass log loss = 0.916291\n"));
}

TEST(score_keeper, losses_are_those_of_the_reference) {
  for (const char* loss : {"squared", "logistic", "hinge", "quantile"}) {
    const model_settings chosen = model_settings::from({{"loss_function", loss}});
    for (const float p : {-30.0F, -0.5F, 0.0F, 2.0F}) {
      for (const double y : {-1.0, 0.5, 1.0}) {
        score_keeper scores{chosen, false, false};
        scores.add(test::parse(std::to_string(y) + " | a"), results_of({p}));
        EXPECT_NEAR(scores.average_loss().value(), test::reference_learner{chosen}.loss(p, y),
                    1e-5);
      }
    }
  }
}

TEST(score_keeper, reports_the_best_pass_of_the_holdout) {
  score_keeper scores{model_settings::from({}), false, false};
  formats::example_batch batch = test::parse("1 | a\n1 | b\n");
  batch.holdout = shared_array<std::uint8_t>::copy_of(std::vector<std::uint8_t>{0, 1});
  std::string rows;
  for (const float miss : {3.0F, 0.5F, 2.0F}) {
    rows += scores.add(batch, results_of({1, 1 + miss})).progress;
    EXPECT_EQ(scores.end_pass(), miss * miss);
  }
  EXPECT_EQ(
      rows,
      "0.000000 0.000000            1            1.0         1.0000         1.0000        2\n"
      "9.000000 9.000000            2            2.0         1.0000         1.0000        2 h\n");
  EXPECT_THAT(scores.summary({"data", true}, 1),
              AllOf(HasSubstr("number of examples per pass = 1\npasses used = 3\n"),
                    HasSubstr("average loss = 0.250000 h\n")));
}

TEST(input_log, lines_count_within_each_file_and_a_later_pass_repeats_nothing) {
  const formats::block_notes first{.lines = 7, .file = "a", .starts_file = true};
  const formats::block_notes second{.lines = 5, .file = "b", .starts_file = true};
  const formats::block_notes bad{
      .lines = 3, .bad_line = 2, .bad_column = 4, .bad_cause = "bad", .skipped = 1, .file = "b"};
  input_log log{"a", true};
  log.add(first);
  log.add(second);
  EXPECT_THAT(log.add(bad), ElementsAre(testing::StartsWith("b:7:4: bad")));
  log.rewind();
  for (const formats::block_notes& notes : {first, second, bad})
    EXPECT_THAT(log.add(notes), testing::IsEmpty());
  EXPECT_EQ(log.skipped(), 1);
}

}  // namespace
}  // namespace troupe::learn
