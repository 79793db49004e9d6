#include "actors/learn/model/settings.hpp"

#include <gmock/gmock.h>

namespace troupe::learn {
namespace {

using testing::HasSubstr;
using testing::Property;

/// Expects `name` to be blamed when it is added to `others`, which are fine alone.
void expect_refused(const std::string& name, const std::string& text, setting_list others = {}) {
  SCOPED_TRACE(name + " " + text);
  EXPECT_NO_THROW(model_settings::from(others));
  others.emplace(name, text);
  EXPECT_THAT(
      [&] { model_settings::from(others); },
      testing::Throws<setting_error>(AllOf(Property(&setting_error::name, name),
                                           Property(&setting_error::what, HasSubstr(name)))));
}

TEST(model_settings, mistakes_name_their_setting) {
  for (const auto& [name, text] : setting_list{{"bit_precision", "33"},
                                               {"quadratic", "abc"},
                                               {"cubic", "ab"},
                                               {"interactions", "a"},
                                               {"min_prediction", "1"},
                                               {"learning_rate", "nan"},
                                               {"link", "probit"},
                                               {"lda", "3"},
                                               {"oaa", "1"},
                                               {"oaa", "2.5"},
                                               {"l1", "-1"},
                                               {"ngram", "0"},
                                               {"ngram", "ab2"},
                                               {"ngram", "a"},
                                               {"ngram", ""},
                                               {"ignore", "a\nb"},
                                               {"keep", ""},
                                               {"shards", "0"},
                                               {"shards", "4097"}})
    expect_refused(name, text);
}

TEST(model_settings, a_setting_without_effect_is_refused) {
  for (const auto& [name, text] : setting_list{{"quantile_tau", "0.2"},
                                               {"probabilities", "true"},
                                               {"ftrl_alpha", "1"},
                                               {"skips", "1"},
                                               {"delay", "4"},
                                               {"rule", "local"}})
    expect_refused(name, text);
  expect_refused("learning_rate", "1", {{"ftrl", "true"}});
  expect_refused("adaptive", "true", {{"ftrl", "true"}});
  expect_refused("ignore", "a", {{"keep", "b"}});
  expect_refused("binary", "true", {{"oaa", "3"}});
  expect_refused("link", "logistic", {{"oaa", "3"}});
}

TEST(model_settings, shards_and_classes_have_limits) {
  expect_refused("delay", "1048577", {{"shards", "2"}});
  expect_refused("shards", "17", {{"oaa", "4096"}});
  expect_refused("shards", "3", {{"oaa", "3"}, {"bit_precision", "3"}});
  expect_refused("shards", "5", {{"bit_precision", "2"}});
  expect_refused("oaa", "5", {{"bit_precision", "2"}});
}

TEST(model_settings, too_many_ngrams_are_refused_before_any_data) {
  expect_refused("skips", "a9", {{"ngram", "9"}});
}

TEST(model_settings, a_continued_model_may_change_its_delay_but_not_its_rule) {
  const model_settings saved = model_settings::from(model_settings::from({{"shards", "4"}}).list());
  EXPECT_EQ(saved.rule, ring_rule::backprop);
  EXPECT_EQ(saved.continued_with({}, "model").delay, 1024);
  EXPECT_EQ(saved.continued_with({{"delay", "0"}}, "model").delay, 0);
  EXPECT_THROW(std::ignore = saved.continued_with({{"rule", "local"}}, "model"), input_error);
}

}  // namespace
}  // namespace troupe::learn
