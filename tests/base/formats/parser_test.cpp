#include <cstdlib>
#include <random>

#include <gmock/gmock.h>

#include <troupe/error.hpp>

#include "base/formats/bytes/scanning.hpp"
#include "tests/actors/learn/model/examples.hpp"

namespace troupe::formats {
namespace {

using namespace std::string_view_literals;
using test::parse;
using testing::HasSubstr;
using features = std::vector<std::pair<std::uint32_t, float>>;

std::string padded(std::string_view text) {
  return std::string{text} + std::string(text_block::padding, '\n');
}

std::uint32_t murmur(std::string_view text, std::uint32_t seed = 0) {
  return murmur3(std::string_view{padded(text)}.substr(0, text.size()), seed);
}

features features_of(std::string_view line, parse_settings settings = {}) {
  settings.constant = false;
  const example_batch batch = parse(line, settings);
  EXPECT_EQ(batch.notes.bad_cause, "");
  features all;
  for (std::size_t i = 0; i < batch.features().size; ++i)
    all.emplace_back(batch.features().ids[i], batch.features().values[i]);
  return all;
}

/// All that a learner would see of some text.
std::string contents(std::string_view text) {
  const example_batch batch = parse(text);
  std::ostringstream out;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const example_view example = batch[i];
    out << example.header.label << ' ' << example.header.importance << ' ' << example.header.base
        << " '" << example.tag << "' " << example.features.size << '\n';
  }
  return out.str() + testing::PrintToString(features_of(text));
}

TEST(scanning, murmur_matches_the_published_vectors) {
  EXPECT_EQ(murmur("", 1), 0x514e28b7U);
  EXPECT_EQ(murmur("a", 0x9747b28c), 0x7fa09ea6U);
  EXPECT_EQ(murmur("ab", 0x9747b28c), 0x74875592U);
  EXPECT_EQ(murmur("abc", 0x9747b28c), 0xc84a62ddU);
  EXPECT_EQ(murmur("abcd", 0x9747b28c), 0xf0478627U);
  EXPECT_EQ(murmur("Hello, world!", 0x9747b28c), 0x24884cbaU);
}

TEST(scanning, both_delimiter_scans_agree) {
  for (int byte = 0; byte < 256; ++byte) {
    for (const std::size_t before : {0U, 1U, 15U, 16U, 40U}) {
      const std::string text = padded(std::string(before, 'x') + static_cast<char>(byte) + "y");
      EXPECT_EQ(find_delimiter(text.data()), find_delimiter_portable(text.data()));
    }
  }
}

TEST(scanning, numbers_are_those_of_strtof) {
  test::dice dice{2};
  const auto digits = [&](unsigned count) {
    std::string text;
    while (text.size() < count)
      text += static_cast<char>('0' + dice.below(10));
    return text;
  };
  std::vector<std::string> numbers{"8388608.5", "8388609.5", "4194304.25", "1e", "1e-", "-0", "5."};
  for (int round = 0; round < 200000; ++round) {
    std::string text = std::array{"", "-", "+"}[dice.below(3)] + digits(dice.below(10));
    if (dice.below(4) > 0)
      text += "." + digits(dice.below(11));
    if (dice.below(2) > 0)
      text += std::array{"e-0", "e-", "E+", "e"}[dice.below(4)] + digits(1 + dice.below(2));
    numbers.push_back(text);
  }
  for (const std::string& number : numbers) {
    const std::string text = padded(number + " |"[dice.below(2)]);
    char* end = nullptr;
    const float expected = std::strtof(number.c_str(), &end);
    const scanned_number found = scan_number(text.data(), text.data() + number.size());
    ASSERT_EQ(found.end - text.data(), end - number.c_str()) << number;
    ASSERT_EQ(found.value, expected) << number;
  }
}

TEST(parser, features_have_the_ids_of_vowpal_wabbit) {
  const std::uint32_t s = murmur("ns");
  EXPECT_EQ(features_of("1 |ns:2 f g:3 :4 :0 :5 h:info 12 z:0 n:nan f"),
            (features{{murmur("f", s), 2},
                      {murmur("g", s), 6},
                      {s, 8},
                      {s + 2, 10},
                      {murmur("info", murmur("h", s)), 1},
                      {s + 12, 2},
                      {murmur("f", s), 2}}));
  EXPECT_EQ(features_of("| 4294967303 12345678x a\x01z|7 1"),
            (features{{7, 1}, {murmur("12345678x"), 1}, {murmur("a\x01z"), 1}, {8, 1}}));
  EXPECT_EQ(features_of("| 12", {.hash_all = true}), (features{{murmur("12"), 1}}));
  EXPECT_EQ(parse("1 |").features().ids[0], constant_id);
}

/// A parser that keeps names reads one feature at a time.
TEST(parser, eight_features_at_once_are_those_read_singly) {
  std::mt19937 random{5};
  const auto some = [&](std::string_view letters, std::size_t most) {
    std::string text(random() % (most + 1), ' ');
    std::ranges::generate(text, [&] { return letters[random() % letters.size()]; });
    return text;
  };
  const auto digits = [&](std::size_t most) { return some("0123456789", most); };
  const auto number = [&] {
    const std::string exponent = some("eE", 1).empty() ? "" : "e-0" + digits(1) + "7";
    return some("-", 1) + "1" + digits(random() % 9) + some(".", 1) + digits(9) + exponent;
  };
  std::size_t compared = 0;
  for (int round = 0; round < 4000; ++round) {
    std::string line = "1 |n";
    for (auto words = random() % (round % 50 == 0 ? 900 : 30); words > 0; --words) {
      line += round % 3 == 0 ? " " + some(" \t|", 1) : " ";
      line += random() % 2 == 0 ? digits(11) : some("ab9\xc3\x01.", round % 2 == 0 ? 9 : 80);
      if (random() % 2 == 0)
        line += ":" + (round % 5 == 0 ? some("0159.-e", 6) : round % 7 == 0 ? "7" : number());
    }
    const example_batch fast = parse(line);
    const example_batch slow = parse(line, {.keep_names = true});
    ASSERT_EQ(fast.notes.bad_cause, slow.notes.bad_cause) << line;
    if (slow.notes.bad_cause.empty()) {
      ASSERT_EQ(features_of(line), features_of(line, {.keep_names = true})) << line;
      compared += slow.features().size;
    }
  }
  EXPECT_GT(compared, 30000U);
}

TEST(parser, namespaces_of_one_group_are_joined) {
  EXPECT_EQ(features_of("|10 1 |3 |20 2 |11 3 |21"), (features{{11, 1}, {14, 1}, {22, 1}}));
  const example_batch batch = parse("| a\n|10 1 |20 2 |11 3");
  ASSERT_EQ(batch[1].segments.size(), 2);
  EXPECT_EQ(batch[1].segments[1].group, '2');
  EXPECT_EQ(batch[1].segments[1].first, 2);
}

TEST(parser, headers_hold_label_importance_base_and_tag) {
  EXPECT_THAT(contents("1 2 3 id| a\n-1 'x | a\n| a\n2| a\n1 save_1|\nsave"),
              testing::StartsWith("1 2 3 'id' 2\n-1 1 0 'x' 2\nnan 1 0 '' 2\nnan 1 0 '2' 2\n"
                                  "1 1 0 'save_1' 1\nnan 1 0 'save' 1\n"));
  EXPECT_EQ(parse("1 2| a\nid| a\n1| a\n1| a").notes.numeric_tag_line, 3);
}

TEST(parser, untidy_text_reads_as_the_clean_text) {
  for (const char* text :
       {"1 | 3 7:0.5\n-1 | 4", "\xef\xbb\xbf+1 | 3 7:.5\r\n-1 | 4\r\n",
        "\n1  |  3\t7:5e-1 \n \t\n\r\n -1 | 4\n\n", "1\t| 3 7:0.5\n-1\t1\t|\t4\n",
        "# made by a tool\n1 qid:9 3:1 7:0.5 # one\n-1 4:1\n", "r1\t1 | 3 7:0.5\nr2\t-1 | 4\n"})
    EXPECT_EQ(contents(text), contents("1 | 3 7:0.5\n-1 | 4\n")) << text;
}

TEST(parser, zero_is_the_negative_class) {
  const example_batch batch = parse("1 | a\n0 | a\n0 | a", {.signed_labels = true});
  EXPECT_EQ(batch[2].header.label, -1);
  EXPECT_EQ(batch.notes.zero_label_line, 2);
  EXPECT_EQ(parse("0 | a")[0].header.label, 0);
}

TEST(parser, a_bad_line_has_a_place_and_a_cause) {
  const std::vector<std::tuple<std::string_view, unsigned, const char*>> cases{
      {"1 | a: b", 7, "no value"},
      {"1 | a:", 7, "no value"},
      {"1 | a:1,5", 7, "with a point"},
      {"1 | t=12:30:05", 10, "not a number"},
      {"1 | a:b:c", 7, "not a number"},
      {"1 | a:inf", 7, "not finite"},
      {"1 | a:2e19", 7, "not finite"},
      {"1 |n:1e10 a:1e10", 13, "not finite"},
      {"1 |q a:1e10", 1, "interaction"},
      {"1 |n:x a", 6, "scale"},
      {"1 |:2 a", 4, "namespace name"},
      {"yes | a", 1, "label"},
      {"nan | a", 1, "label"},
      {"2 | a", 1, "-1, 0 or 1"},
      {"1 -2 | a", 3, "negative"},
      {"1 1 1 1 | a", 7, "expected '|'"},
      {"1\t1 | a", 1, "row name"},
      {"1 a b", 3, "no '|'"},
      {"1,0.5,3", 1, "no '|'"},
      {"1 3:x", 5, "not a number"},
      {"1 | a\r1 | b", 6, "carriage return"},
      {"1 3:1\r1 4:1", 6, "carriage return"},
      {"1 | a\0b"sv, 6, "zero byte"},
  };
  parse_settings settings{.signed_labels = true, .interactions = {"qq"}};
  for (const auto& [line, column, cause] : cases) {
    SCOPED_TRACE(line);
    const std::string text = "1 | 5\n\n" + std::string{line} + "\n1 | 6\n";
    settings.skip_bad_lines = false;
    const block_notes notes = parse(text, settings).notes;
    EXPECT_EQ(notes.bad_line, 3);
    EXPECT_EQ(notes.bad_column, column);
    EXPECT_THAT(notes.bad_cause, HasSubstr(cause));
    settings.skip_bad_lines = true;
    const example_batch rest = parse(text, settings);
    EXPECT_EQ(rest.notes.skipped, 1);
    ASSERT_EQ(rest.features().size, 4);
    EXPECT_EQ(rest[1].features.ids[0], 6);
  }
}

TEST(parser, classes_are_whole_numbers_from_one) {
  const example_batch batch = parse("3 2 'a| x\n1 1:2\n| x\n", {.classes = 3});
  ASSERT_EQ(batch.size(), 3);
  EXPECT_EQ(batch[0].header.label, 3);
  EXPECT_EQ(batch[0].header.importance, 2);
  EXPECT_EQ(batch[1].header.label, 1);
  EXPECT_FALSE(batch[2].header.labelled());
  for (const char* line : {"7 | x", "0 | x", "-1 | x", "1.5 | x", "4 1:2"})
    EXPECT_THAT(parse(line, {.classes = 3}).notes.bad_cause, HasSubstr("a class from 1 to 3"));
  EXPECT_EQ(parse("1 1 0.5 | x", {.classes = 3}).notes.bad_column, 5);
}

TEST(parser, groups_are_ignored_or_kept) {
  const auto line = "1 |ab x |c y | z |ad w";
  EXPECT_EQ(features_of(line, {.ignore = "c "}), features_of("1 |ab x |ad w"));
  EXPECT_EQ(features_of(line, {.ignore = "c", .keep = "c"}), features_of("1 |c y"));
  EXPECT_EQ(features_of("1 1:2", {.keep = "a"}), features{});
}

TEST(parser, ngrams_follow_their_group_and_have_names) {
  const example_batch batch =
      parse("1 |a p q:2 |b u v |a r s:t", {.ngram = {"a3"}, .skips = {"1"}, .keep_names = true});
  EXPECT_EQ(std::string(batch.names.begin(), batch.names.end()),
            "a^p\na^q\na^r\na^s^t\na^p^q\na^q^r\na^r^s\na^p^r\na^q^s\n"
            "a^p^q^r\na^q^r^s\na^p^q^s\na^p^r^s\nb^u\nb^v\nConstant\n");
  EXPECT_EQ(features_of("| 1:5 2:7", {.ngram = {"2"}}),
            (features{{1, 5}, {2, 7}, {27942141 + 2, 1}}));
}

TEST(parser, ngrams_are_bounded) {
  EXPECT_THROW(parse("| a", {.ngram = {"4000000000"}}), input_error);
  EXPECT_THROW(parse("| a", {.ngram = {"2"}, .skips = {"4294967295"}}), input_error);
  EXPECT_THROW(parse("| a", {.ngram = {"a"}}), input_error);
  std::string line = "|";
  for (int i = 0; i < 70000; ++i)
    line += " a";
  EXPECT_EQ(features_of(line, {.ngram = {"3"}}).size(), 3 * 70000 - 3);
  EXPECT_THAT(parse(line, {.ngram = {"129"}}).notes.bad_cause, HasSubstr("n-grams"));
}

TEST(parser, blank_lines_are_counted) {
  const example_batch batch = parse("\n1 | a\n \r\n\n1 | b\n\n");
  EXPECT_EQ(batch[0].header.blanks, 1);
  EXPECT_EQ(batch[1].header.blanks, 3);
  EXPECT_EQ(batch.notes.blank_lines, 4);
}

TEST(parser, a_single_example_is_exactly_one_line) {
  EXPECT_EQ(parse_example("2 | a\n", {})[0].header.label, 2);
  for (const char* text : {"", "1 | a\n1 | b", "x | a"})
    EXPECT_THROW(parse_example(text, {}), input_error);
}

TEST(parser, random_bytes_give_finite_values_or_bad_lines) {
  constexpr auto alphabet = "||  ::\n\n\t\r'#0019.-eaq\0\xff"sv;
  test::dice dice{3};
  for (int round = 0; round < 2000; ++round) {
    std::string text;
    for (unsigned left = dice.below(100); left > 0; --left)
      text += alphabet[dice.below(alphabet.size())];
    const example_batch batch = parse(text, {.skip_bad_lines = true});
    EXPECT_LE(batch.size() + batch.notes.skipped, batch.notes.lines);
    EXPECT_LE(batch.features().size, text.size() / 2 + 1);
    for (const float x : std::span{batch.features().values, batch.features().size})
      EXPECT_TRUE(x != 0 && std::isfinite(x * x)) << text;
  }
}

}  // namespace
}  // namespace troupe::formats
