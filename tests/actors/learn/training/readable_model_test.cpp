#include "actors/learn/training/readable_model.hpp"

#include <gmock/gmock.h>

#include "tests/actors/learn/model/examples.hpp"

namespace troupe::learn {
namespace {

name_book names_in(std::string_view text, const setting_list& given) {
  const model_settings chosen = model_settings::from(given);
  formats::parse_settings parsing = chosen.for_parser();
  parsing.keep_names = true;
  name_book names{chosen};
  names.add(test::parse(text, parsing));
  return names;
}

// The indices and names in the next two tests are from Vowpal Wabbit 9.11's --invert_hash.
constexpr std::string_view line = "1 |ab x y:2 c:red :3 7 |b z | u\n";

TEST(name_book, names_features_ngrams_and_products) {
  const name_book names =
      names_in(line, {{"quadratic", "ab"}, {"quadratic", "a:"}, {"ngram", "a2"}});
  const std::map<std::uint32_t, std::string> expected{{637, "ab^x^y*b^z"},   {8596, "ab^7*ab^x^y"},
                                                      {12397, "ab^*u"},      {15072, "u"},
                                                      {94631, "ab^y^c"},     {116060, "Constant"},
                                                      {203965, "ab^c^red"},  {251743, "ab^"},
                                                      {166532, "ab^y*ab^y"}, {1, ""},
                                                      {64162, "ab^^7*ab^^7"}};
  for (const auto& [slot, name] : expected)
    EXPECT_EQ(names.name_of(slot), name);
}

TEST(name_book, classes_after_the_first_have_a_suffix) {
  const name_book names = names_in(line, {{"oaa", "3"}, {"quadratic", "ab"}});
  EXPECT_EQ(names.name_of(6032), "ab^x");
  EXPECT_EQ(names.name_of(28902), "ab^y*b^z[2]");
  EXPECT_EQ(names.name_of(202097), "Constant[1]");
}

TEST(readable_writer, writes_weights_after_the_settings) {
  const name_book names = names_in("1 | 3 5", {});
  const std::vector<stored_slot> slots{{3, 0.123456789F, 1, 1}, {4, -2e-7F, 1, 1}, {5, 0, 1, 1}};
  std::string text;
  readable_writer writer{[&](std::string_view part) { text += part; }, {{"oaa", "2"}}, &names};
  writer.add(slots);
  writer.finish();
  EXPECT_EQ(text, "oaa=2\n:0\n3:3:0.123457\n4:-2e-07\n");
}

}  // namespace
}  // namespace troupe::learn
