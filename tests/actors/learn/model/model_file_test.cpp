#include "actors/learn/model/model_file.hpp"

#include <gmock/gmock.h>

#include "tests/actors/learn/model/examples.hpp"
#include "tests/scratch.hpp"

namespace troupe::learn {
namespace {

using test::predictions;
using test::raw_scores;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::string_view lessons = "1 |a x y:2 |b z\n-1 2 |a y |b w:0.5\n1 |a x |b w z\n";
constexpr std::string_view class_lessons = "1 |a x y:2 |b z\n3 2 |a y |b w:0.5\n2 |a x |b w z\n";

std::string bytes_of(const linear_learner& learner) {
  std::string bytes;
  save_model(learner, [&](std::string_view more) { bytes += more; });
  return bytes;
}

std::unique_ptr<linear_learner> load(const std::string& path, const setting_list& given) {
  model_reader reader{path};
  return load_model(reader, reader.chosen().continued_with(given, path));
}

std::string trained(const setting_list& given) {
  linear_learner learner{model_settings::from(given)};
  predictions(learner, lessons);
  return bytes_of(learner);
}

TEST(model_file, going_on_from_a_model_equals_one_run) {
  const test::scratch folder;
  for (const setting_list& given : std::vector<setting_list>{
           {},
           {{"sgd", "true"}, {"learning_rate", "0.1"}, {"initial_t", "3"}, {"hash", "all"}},
           {{"quadratic", "ba"}, {"cubic", "aab"}, {"noconstant", "true"}, {"binary", "true"}},
           {{"loss_function", "quantile"}, {"quantile_tau", "0.3"}, {"max_prediction", "0.7"}},
           {{"l1", "0.05"}, {"l2", "0.1"}, {"interactions", "abab"}, {"interactions", "ba"}},
           {{"ftrl", "true"}, {"ftrl_alpha", "2"}, {"l1", "0.1"}},
           {{"ngram", "a2"}, {"skips", "1"}, {"keep", "b"}, {"keep", "a"}},
           {{"oaa", "3"}, {"probabilities", "true"}, {"ignore", "b"}}}) {
    const std::string_view text = given.contains("oaa") ? class_lessons : lessons;
    linear_learner whole{model_settings::from(given)};
    predictions(whole, text);
    const std::string path = folder.write("model", bytes_of(whole));
    const auto resumed = load(path, {});
    EXPECT_EQ(raw_scores(*resumed, text), raw_scores(whole, text));
    EXPECT_EQ(bytes_of(*resumed), bytes_of(whole));
    EXPECT_NO_THROW(load(path, given));
  }
}

TEST(model_file, ranges_give_the_same_file_as_the_whole_table) {
  linear_learner learner{model_settings::from({})};
  const std::span<slot> slots = learner.table().slots();
  for (std::size_t i = 0; i < slots.size(); i += 3)
    slots[i].weight = static_cast<float>(i);
  std::string bytes;
  model_writer writer{[&](std::string_view more) { bytes += more; }, learner.chosen().list(),
                      learner.saved_state()};
  writer.add(used_slots(0, slots.first(1000)));
  writer.add(used_slots(1000, slots.subspan(1000)));
  writer.finish();
  EXPECT_TRUE(bytes == bytes_of(learner));
  const test::scratch folder;
  EXPECT_TRUE(bytes == bytes_of(*load(folder.write("model", bytes), {})));
}

TEST(model_file, every_cut_and_every_altered_byte_is_refused) {
  const test::scratch folder;
  const std::string good = trained({{"bit_precision", "8"}});
  for (std::size_t at = 0; at < good.size(); ++at) {
    EXPECT_THAT([&] { load(folder.write("model", good.substr(0, at)), {}); },
                ThrowsMessage<input_error>(HasSubstr("cut short")));
    std::string altered = good;
    altered[at] ^= 1;
    EXPECT_THROW(load(folder.write("model", altered), {}), input_error) << at;
  }
  EXPECT_THROW(load(folder.write("model", good + "x"), {}), input_error);
}

TEST(model_file, a_conflicting_flag_is_refused) {
  const test::scratch folder;
  const std::string path = folder.write("model", trained({{"quadratic", "ab"}}));
  for (const auto& [name, text] : setting_list{{"bit_precision", "20"},
                                               {"quadratic", "aa"},
                                               {"adaptive", "true"},
                                               {"noconstant", "true"},
                                               {"quantile_tau", "0.5"},
                                               {"oaa", "3"},
                                               {"probabilities", "true"},
                                               {"ftrl", "true"},
                                               {"l1", "0.1"},
                                               {"ngram", "2"},
                                               {"shards", "2"},
                                               {"delay", "2"},
                                               {"interactions", "abab"},
                                               {"learning_rate", "1"}}) {
    EXPECT_THAT(([&path, given = setting_list{{name, text}}] { load(path, given); }),
                ThrowsMessage<input_error>(AllOf(HasSubstr(name), HasSubstr("conflicts"))));
  }
  EXPECT_TRUE(
      load(path, {{"learning_rate", "0.50"}, {"link", "logistic"}})->chosen().logistic_link);
}

// The fixture learned `lessons` with -b 8 -q ab --loss_function logistic. The expected numbers are
// Vowpal Wabbit's after the same training.
TEST(model_file, version_1_still_opens) {
  const auto model = load(FIXTURES "/version1.model", {});
  EXPECT_THAT(predictions(*model, lessons, false),
              testing::Pointwise(testing::FloatNear(1e-4F),
                                 std::vector<float>{1.023569F, -0.330158F, 0.944597F}));
}

// Likewise, after `class_lessons` with -b 8 --oaa 3 --l1 0.01 --l2 0.01.
TEST(model_file, version_1_with_classes_still_opens) {
  const auto model = load(FIXTURES "/version1_oaa.model", {});
  EXPECT_THAT(raw_scores(*model, "|a x y |b w"),
              testing::Pointwise(testing::FloatNear(1e-4F),
                                 std::vector<float>{-0.458605F, -0.218164F, -0.210685F}));
}

TEST(model_file, a_state_without_its_numbers_is_refused) {
  std::string bytes;
  model_writer{[&](std::string_view more) { bytes += more; }, model_settings{}.list(), {}}.finish();
  const test::scratch folder;
  EXPECT_THAT([&] { load(folder.write("model", bytes), {}); },
              ThrowsMessage<input_error>(HasSubstr("model: the model's state lacks 'lowest'")));
}

}  // namespace
}  // namespace troupe::learn
