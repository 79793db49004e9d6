// The parsers of what users write. Where one has settings, the input's first byte chooses them.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include <troupe/error.hpp>

#include "actors/sort/datasets/csv/row_parser.hpp"
#include "base/formats/csv/records.hpp"
#include "base/formats/npy/npy.hpp"
#include "base/formats/vw/table_binder.hpp"
#include "base/formats/vw/table_parser.hpp"
#include "gpu/expression/interpreter.hpp"
#include "tests/base/formats/batch_text.hpp"
#include "tests/fuzz/targets.hpp"

namespace troupe::fuzz {
namespace {

using namespace std::string_literals;
using texts = std::vector<std::string>;

template <class Choice>
const Choice& chosen_by(const std::string& input, const std::vector<Choice>& choices) {
  return choices[static_cast<unsigned char>(input[0]) % choices.size()];
}

std::string_view after_choice(const std::string& input) {
  return std::string_view{input}.substr(input.empty() ? 0 : 1);
}

/// Each of the texts after each first byte below `choices`.
texts with_choices(char choices, const texts& bodies) {
  texts all;
  for (char choice = 0; choice < choices; ++choice) {
    for (const std::string& body : bodies)
      all.push_back(choice + body);
  }
  return all;
}

/// Throws the first bad line, as a reader would.
void check_batch(const formats::example_batch& batch, std::string_view text) {
  for (std::size_t index = 0; index < batch.size(); ++index) {
    const formats::example_view example = batch[index];
    for (const formats::segment& part : example.segments)
      expect(part.first + part.size <= example.features.size, "segments lie in their example");
    for (const float value : std::span{example.features.values, example.features.size})
      expect(std::isfinite(value * value), "a feature's square is finite");
    expect(std::isfinite(example.header.importance) && example.header.importance >= 0,
           "an importance is finite and not negative");
  }
  expect(batch.notes.bad_line <= std::ranges::count(text, '\n') + 1, "the bad line is in the text");
  if (batch.notes.bad_line > 0)
    throw input_error{batch.notes.bad_cause};
}

void run_examples(const std::string& input) {
  static const std::vector<formats::parse_settings> choices{
      {},
      {.hash_all = true, .constant = false, .signed_labels = true, .keep = "a "},
      {.interactions = {"ab", ":::"}, .classes = 3, .keep_names = true},
      {.ngram = {"2", "a3"}, .skips = {"a1"}, .ignore = "c", .keep_names = true}};
  formats::parse_settings settings = chosen_by(input, choices);
  settings.skip_bad_lines = true;
  const auto parse = [&](std::string_view text) {
    return formats::parse_examples(formats::text_block::copy_of(0, text), settings);
  };
  const std::string_view text = after_choice(input);
  const std::size_t cut = text.substr(0, text.size() / 2).rfind('\n') + 1;
  const formats::example_batch whole = parse(text);
  expect(test::contents(whole) ==
             test::contents(parse(text.substr(0, cut))) + test::contents(parse(text.substr(cut))),
         "the examples do not depend on where blocks end");
  check_batch(whole, text);
}

texts example_seeds() {
  return with_choices(4, {"1 2 'tag|a:2 x y:-1.5e3 :4 |b 17 k:v\n\n1 |c z |a w\r\n",
                          "\xef\xbb\xbf+1 qid:3 1:0.5 7:2 # comment\n1 2:1e-7\n| a b c"});
}

const texts& tables() {
  static const texts all{
      "y,size,u|town\n1,2.5,\"New \"\"York\"\"\"\n0,1e3,\"two\nlines\"\n1,,Bern\n",
      "\xef\xbb\xbfsep=;\r\nSales\r\n\r\ny;size;town\r\n1;1.200,5 €;Zürich\r\n0;(4%); x \r\n",
      "y\tsize\n1\t-0.000000001\n-1\t12345678901234567890\n"};
  return all;
}

void run_table(const std::string& input) {
  static const std::vector<formats::csv_options> choices{
      {.column = "y"}, {.column = "1"}, {.decimal = '.', .column = "y"}};
  const formats::csv_options& options = chosen_by(input, choices);
  const std::string_view text = after_choice(input);
  const formats::csv_dialect dialect = formats::detect_dialect(text, true, options, "table");
  const std::size_t start = dialect.data_start;
  expect(start <= text.size(), "the heading is in the text");
  formats::table_binder binder{{.label = options.column}, {.training = true}};
  binder.open("table", dialect, text.substr(start));
  binder.find_labels(text.substr(start));
  const formats::csv_layout& layout = binder.layout();
  const auto parse = [&](std::uint64_t index, std::string_view block) {
    return formats::parse_table(formats::text_block::copy_of(index, block), layout,
                                {.keep_names = true});
  };
  const formats::example_batch whole = parse(0, text);
  check_batch(whole, text);
  const std::size_t cut =
      start + formats::whole_records(text.substr(start), layout.dialect.syntax(), text.size() / 4);
  expect(test::contents(whole) == test::contents(parse(0, text.substr(0, cut))) +
                                      test::contents(parse(1, text.substr(cut))),
         "the examples do not depend on where blocks end");
}

void run_sort_table(const std::string& input) {
  static const std::vector<sort::table_options> choices{
      {},
      {.by = {"size:desc", "1:text"}},
      {.csv = {.header = 0}, .by = {"1:text"}, .descending = true}};
  const std::string_view text = after_choice(input);
  const sort::table_plan plan = sort::plan_table(text, true, chosen_by(input, choices));
  expect(text.starts_with(plan.heading), "the heading starts the text");
  std::string rows{text.substr(plan.heading.size())};
  if (!rows.empty() && !rows.ends_with('\n'))
    rows += '\n';
  expect(formats::scan_quotes(rows, plan.syntax, false).ends_inside ==
             (formats::whole_records(rows, plan.syntax, std::string::npos) < rows.size()),
         "the quick scan of quotes agrees with the records");

  const std::string padded = rows + std::string(sort::row_parser::padding, '\n');
  const buffer bytes = buffer::copy_of(std::as_bytes(std::span{padded}));
  sort::row_parser parser;
  parser.parse(bytes.slice(0, rows.size()), plan, {});
  if (parser.found().bad_line > 0)
    throw input_error{parser.found().bad_cause};
  const sort::row_run run = parser.take_run();
  expect(std::accumulate(run.sizes.begin(), run.sizes.end(), std::size_t{0}) == rows.size(),
         "every byte is in a row");
  expect(run.heads.size() == parser.found().rows, "every row has a key");
  expect(std::accumulate(run.tail_sizes.begin(), run.tail_sizes.end(), std::size_t{0}) ==
             run.tails.size(),
         "every word of a tail belongs to a row");
}

texts sort_table_seeds() {
  texts seeds = with_choices(3, tables());
  seeds.push_back("\0a,b\n1\n2,3\n"s);  // A missing cell is a view of no memory.
  return seeds;
}

formats::npy_description read_npy(const std::string& bytes) {
  return formats::read_npy_header(base::open_for_reading(as_file(bytes)).get(), "array");
}

void run_npy(const std::string& input) {
  const formats::npy_description found = read_npy(input);
  expect(found.data_start <= input.size(), "the data starts in the file");
  expect(read_npy(formats::npy_header("<f4", found.shape)).shape == found.shape,
         "a shape can be written and read again");
}

/// Makes the size of a version 1 header that of the rest of the file.
void repair_npy(std::string& input) {
  constexpr std::size_t text_at = 10;
  if (input.size() >= text_at && input[6] == 1) {
    input[8] = static_cast<char>(input.size() - text_at);
    input[9] = static_cast<char>((input.size() - text_at) >> 8);
  }
}

texts npy_seeds() {
  return {formats::npy_header("<f4", {3}), formats::npy_header(">i8", {2, 0, 70000}),
          "\x93NUMPY\2\0\x33\0\0\0{\"shape\":(2L,),'fortran_order':True,'descr':'|b1'}\n"s};
}

void run_expression(const std::string& input) {
  namespace expression = gpu::expression;
  const expression::program program =
      expression::parse(input, 3, {{"rate", 1}, {"word", 2, false}});
  expect(program.work <= expression::max_work, "the work is within its limit");
  const expression::interpreter code{program};
  if (program.work > 100'000)
    return;
  const std::vector<double> points{0.5, -2, 3, 1e300, 0, -0.0, 0.5, -2, 3};
  std::vector<double> results(3);
  expression::interpreter::scratch memory{code};
  code.evaluate(points, results, memory);
  expect(std::bit_cast<std::uint64_t>(results[0]) == std::bit_cast<std::uint64_t>(results[2]),
         "a point's value does not depend on its place in the batch");
}

texts expression_seeds() {
  return {"10*n + sum(i,0,n-1, x[i]^2 - 10*cos(2*pi*x[i]))",
          "prod(i,1,n, sum(j,0,i-1, x[floor(j/2)]*x[n-i] + i))",
          "if(rate <= .5e1, atan2(x[0], -e), mod(x[2], 3)) ** -2\n/ max(log(x[1]), 1)"};
}

}  // namespace

std::vector<target> text_targets() {
  const auto table_seeds = [] { return with_choices(3, tables()); };
  return {{"examples", run_examples, example_seeds},
          {"table", run_table, table_seeds},
          {"sort_table", run_sort_table, sort_table_seeds},
          {"npy", run_npy, npy_seeds, repair_npy},
          {"expression", run_expression, expression_seeds}};
}

}  // namespace troupe::fuzz
