#include <gmock/gmock.h>

#include <troupe/error.hpp>

#include "base/formats/vw/input_files.hpp"
#include "tests/actors/learn/model/examples.hpp"
#include "tests/base/formats/batch_text.hpp"
#include "tests/scratch.hpp"

namespace troupe::formats {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::StartsWith;

std::string from_vw(std::string_view text) {
  return test::contents(test::parse(text));
}

/// The examples, or `LINE:COLUMN: cause` for the first mistake.
std::string from_csv(const std::string& text, const csv_options& options = {.column = "y"},
                     std::size_t block_size = default_block_size,
                     const parse_settings& settings = {}) {
  const test::scratch folder;
  const std::string path = folder.write("t", text);
  std::string examples;
  std::uint64_t lines = 0;
  try {
    for (csv_stream stream{byte_source{path}, options, block_size}; !stream.finished();) {
      const auto block = stream.next(1s);
      if (!block)
        continue;
      table_binder binder{{.label = options.column}, {}};
      binder.open(path, stream.dialect(), {});
      const example_batch batch = parse_table(*block, binder.layout(), settings);
      const block_notes& notes = batch.notes;
      if (notes.bad_line > 0 && notes.skipped == 0)
        throw input_error{{path, lines + notes.bad_line, notes.bad_column}, notes.bad_cause};
      lines += notes.lines;
      examples += test::contents(batch);
    }
  } catch (const input_error& cause) {
    return std::string{cause.what()}.substr(path.size() + 1);
  }
  return examples;
}

TEST(csv, a_row_equals_a_vw_line) {
  EXPECT_EQ(from_csv("age,y,home town,u|id,u|at,7\n31,1,\"New  \"\"York\"\"\",a|b,12:30,2\n"
                     "0,,,nan,NA,x\n"),
            from_vw("1 |age age:31 |home_town home_town=New_\"York\" |u id=a_b at=12_30 |7 7:2\n"
                    "|u at=NA |7 7=x\n"));
}

TEST(csv, truth_values_and_signs_have_one_meaning) {
  EXPECT_EQ(from_csv("y,a,b\n1,TRUE,0.75-\n1,False,3-4\n"),
            from_vw("1 |a a=true |b b:-.75\n1 |a a=false |b b=3-4\n"));
}

TEST(csv, every_way_of_saving_gives_the_same_examples) {
  const std::string clean = from_vw("1 |a a:1234.5 |b b=x_y\n-2 |a a:0.25 |b b=z\n");
  for (const char* text : {
           "y,a,b\n1,1234.5,x y\n-2,0.25,z",
           "y;a;b\r\n1;1234,5;x y\r\n-2;0,25;z\r\n\x1a",
           "y\ta\tb\n1\t1.234,5\tx y\n-2\t,25\tz\n",
           "y|a|b\r1|1'234.5|x y\r-2|25%|z\r",
           "\xef\xbb\xbf\"y\",\"a\",\"b\"\n\"1\",\"$1,234.50\",\"x\r\ny\"\n(2),2.5E-1,z\n",
           "sep=:\ny:a:b\n1:1 234,5 €:x\u00a0y\n\u22122:0,25:z\n",
           "Sales, by day\n\nMade:,today,\n,,\nY,a,b\n1,1234.5,x y\n,,\n \n-2,0.25,z\n,,\n",
           " y , a , b ,\n 1 , 1234.5 , \"x y\" ,\n-2,\t0.25,z\u00a0,\n",
           ",y,a,b\n0,1,1234.5,x y\n1,-2,0.25,z\n",
           "y,a,b\n1,1234.5,x y\n\xef\xbb\xbfy,a,b\n-2,0.25,z\n",
       })
    EXPECT_EQ(from_csv(text), clean) << text;
}

TEST(csv, a_header_is_found_without_a_name_or_is_given) {
  const std::string clean = from_vw("1 |a a:2.5 |b b:3\n");
  EXPECT_EQ(from_csv("Title;;\ny;a;b\n1;2,5;3\n", {.column = "1"}), clean);
  EXPECT_EQ(from_csv("p,q,r\ny,a,b\n1,2.5,3\n", {.header = 2, .column = "1"}), clean);
  EXPECT_EQ(from_csv("5,1,x,\n6,1,,\n", {.header = 0, .column = "2"}),
            from_vw("1 |1 1:5 |3 3=x\n1 |1 1:6\n"));
}

TEST(csv, the_decimal_mark_is_proven_or_given) {
  EXPECT_EQ(from_csv("y;a\n1;1.234\n1;0,5\n"), from_vw("1 |a a:1234\n1 |a a:.5\n"));
  EXPECT_EQ(from_csv("y;a\n1;1,234\n1;0.5\n"), from_vw("1 |a a:1234\n1 |a a:.5\n"));
  EXPECT_EQ(from_csv("y,a\n1,1.234\n"), from_vw("1 |a a:1.234\n"));
  EXPECT_EQ(from_csv("y;a\n1;1,234\n", {.decimal = ',', .column = "y"}), from_vw("1 |a a:1.234\n"));
  EXPECT_EQ(from_csv("y;a\n1;1,5\n", {.decimal = '.', .column = "y"}), from_vw("1 |a a=1,5\n"));
  EXPECT_EQ(from_csv("y;a;b\n1;192.168.100.200;1.2.2024\n"),
            from_vw("1 |a a=192.168.100.200 |b b=1.2.2024\n"));
}

TEST(csv, doubts_and_mistakes_name_their_place) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"y;a\n1;1,234\n", "2:3: '1,234' may be 1234 or 1.234; say --decimal"},
      {"y\ta\n1\t1.234\n", "2:3: '1.234' may be 1.234 or 1234"},
      {"y;a\n1;0.5\n1;0.5\n1;2,5\n", "4:3: '2,5' has a decimal comma"},
      {"y,a\n1,\"x\ny\"\n1,2,5\n", "4:5: the table has 2 columns, but this row has 3"},
      {"y,a,b\n1,2\n", "2:1: the table has 3 columns, but this row has 2"},
      {"a,y\n\"x\ny\",yes\n", "3:4: the label 'yes' is not a number"},
      {"y,a\n1,\"open\n1,b\n1,\"c\"\n", "2:3: this quote is not closed"},
      {"y,a\n1,-inf\n", "2:3: the value '-inf' or its square is not finite"},
      {"y,a\n1,caf\xe9\n", "2:3: the cell is not UTF-8 text"},
      {"y,,a\n1,2,3\n", "2:3: '2' is in a column without a name"},
      {"y,a,a\n", "1: two columns are named 'a'"},
      {"\n1,2\n3,4\n", "2: '1' is a number, so this row may be data or the header"},
      {"a,b;c\nd,e;f\n", "1: either ',' or ';' may separate the cells"},
      {"a,b\nr,s,t\nu,v,w\n", "1: this row is narrower than the table"},
  };
  for (const auto& [text, message] : cases)
    EXPECT_THAT(from_csv(text), StartsWith(message));
}

TEST(csv, bad_rows_can_be_skipped_but_an_open_quote_cannot) {
  const auto skipping = [](const std::string& text) {
    return from_csv(text, {.column = "y"}, default_block_size, {.skip_bad_lines = true});
  };
  EXPECT_EQ(skipping("a,y\n3,x\n2,1\n"), from_vw("1 |a a:2\n"));
  EXPECT_THAT(skipping("a,y\n3,x\n\"2,1\n4,1\n"), StartsWith("3:1: this quote"));
  EXPECT_THAT(skipping("a,y\n\"" + std::string(2 * longest_line, '\n')), StartsWith("2:1: this"));
}

TEST(csv, where_blocks_are_cut_changes_nothing) {
  const std::vector<std::string> cells{"",         "7",        "\"a,\n\n\"\"b\"",
                                       "5\" nail", " \"\n\" ", "\"x\" y"};
  test::dice dice{5};
  for (int round = 0; round < 200; ++round) {
    std::string text = "y,a,b\n";
    for (unsigned row = dice.below(20); row > 0; --row)
      text += "1," + cells[dice.below(6)] + "," + cells[dice.below(6)] + "\n";
    text += round % 2 == 0 ? "" : "no,,";
    const std::string whole = from_csv(text);
    EXPECT_EQ(whole.find("label 'no'") != std::string::npos, round % 2 == 1);
    EXPECT_EQ(from_csv(text, {.column = "y"}, 6 + dice.below(40)), whole) << text;
  }
}

TEST(csv, random_text_gives_finite_values_or_a_message) {
  constexpr std::string_view alphabet = ",,;\"\"\n\n\r\t 0159.-e%|ya\xc2\xa0(";
  test::dice dice{7};
  for (int round = 0; round < 3000; ++round) {
    std::string text = round % 2 == 0 ? "y,a\n" : "";
    for (unsigned left = dice.below(24); left > 0; --left)
      text += alphabet[dice.below(alphabet.size())];
    csv_options options{.column = "y"};
    if (round % 3 == 0)
      options.header = dice.below(3);
    EXPECT_THAT(from_csv(text, options, default_block_size, {.skip_bad_lines = true}),
                testing::Not(HasSubstr(":inf")));
  }
}

}  // namespace
}  // namespace troupe::formats
