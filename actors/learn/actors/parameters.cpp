#include "actors/learn/actors/parameters.hpp"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <sstream>

#include <fmt/format.h>

#include "actors/job/spec/parameters.hpp"
#include "actors/job/spec/table_parameters.hpp"
#include "base/core/messages.hpp"

namespace troupe::learn {

namespace {

using type = parameter::type;

void add_setting(setting_list& list, const std::string& name, const value& given) {
  std::visit(
      [&]<class T>(const T& held) {
        if constexpr (std::same_as<T, value::list>) {
          for (const value& item : held)
            add_setting(list, name, item);
        } else if constexpr (!std::same_as<T, value::table>) {
          list.emplace(name, fmt::format("{}", held));
        }
      },
      given.data);
}

std::vector<std::pair<float, float>> class_weights_in(const settings& given) {
  std::vector<std::pair<float, float>> found;
  if (!given.has("classweight"))
    return found;
  const auto number_in = [](std::string_view text) {
    return base::parse_number<float>(text.substr(text.starts_with('+') ? 1 : 0)).value_or(NAN);
  };
  for (const std::string& list : given.get<std::vector<std::string>>("classweight")) {
    std::istringstream items{list + ','};
    for (std::string item; std::getline(items, item, ',');) {
      const std::size_t colon = item.find(':');
      const float label = number_in(item.substr(0, colon));
      const float factor = colon == std::string::npos ? NAN : number_in(item.substr(colon + 1));
      if (!std::isfinite(label) || !(factor >= 0 && factor <= 1e9F)) {
        given.refuse("classweight",
                     fmt::format("{} is not LABEL:WEIGHT, with a number for the label "
                                 "and a weight from 0 to 1e9",
                                 base::quote(item)));
      }
      found.emplace_back(label, factor);
    }
  }
  return found;
}

}  // namespace

std::vector<parameter> reader_parameters() {
  using enum parameter::type;
  std::vector<parameter> all{
      {.name = "data",
       .holds = input_path,
       .help = "The examples: a file, a pipe, or - for standard input; plain, gzip or zstd",
       .required = true,
       .list = true,
       .flags = {"-d"}},
      {.name = "format",
       .help = "How to read all the files; by default their extensions or label tell",
       .choices = {"vw", "csv", "tsv"}},
      {.name = "label", .help = "The column of a table to predict: its name, or its number from 1"},
      {.name = "categorical",
       .help = "A column of a table whose numbers are codes, not amounts",
       .list = true},
      {.name = "text", .help = "A column of a table in which each word is a feature", .list = true},
      {.name = "weight", .help = "The column of a table that says how much each row counts"},
      {.name = "tag", .help = "The column of a table to write beside each prediction"}};
  std::ranges::move(jobs::dialect_parameters(), std::back_inserter(all));
  all.insert(all.end(),
             {jobs::encoding_parameter(),
              {.name = "skip_bad_lines",
               .holds = boolean,
               .help = "Count malformed lines and go on, instead of stopping at the first",
               .fallback = false,
               .flags = {"--skip-bad-lines"}},
              {.name = "classweight",
               .help = "Multiply the importance of a label's examples, as in -1:0.5,1:2",
               .list = true},
              {.name = "cache",
               .holds = boolean,
               .help = "Keep the parsed examples in a temporary file for the later passes",
               .fallback = false,
               .flags = {"-c"},
               .free_on_resume = true},
              {.name = "kill_cache",
               .holds = boolean,
               .help = "Use no cache of an earlier run, which is always so",
               .fallback = false,
               .flags = {"-k"},
               .free_on_resume = true},
              {.name = "cache_folder",
               .holds = input_path,
               .help = "Keep the cache here, and not in TMPDIR or /var/tmp; implies cache",
               .free_on_resume = true},
              {.name = "cache_file",
               .holds = input_path,
               .help = "Keep the cache in this file's folder; the file itself is never made",
               .free_on_resume = true},
              {.name = "compressed",
               .holds = boolean,
               .help = "Read compressed input, which is always so",
               .fallback = false,
               .free_on_resume = true}});
  return all;
}

void check_reader_parameters(const settings& given) {
  options_from(given);
  class_weights_in(given);
  if (given.has("cache_file") && given.has("cache_folder"))
    given.refuse("cache_file", "it only chooses the cache's folder, which cache_folder does too");
}

bool wants_cache(const settings& given) {
  return given.get<bool>("cache") || given.has("cache_folder") || given.has("cache_file");
}

std::string cache_folder(const settings& given) {
  if (!given.has("cache_file"))
    return jobs::text_or_empty(given, "cache_folder");
  return std::filesystem::absolute(given.get<std::string>("cache_file")).parent_path();
}

formats::parse_settings parser_settings(const settings& given, const model_settings& chosen) {
  formats::parse_settings parsing = chosen.for_parser();
  parsing.skip_bad_lines = given.get<bool>("skip_bad_lines");
  for (const auto& [written, factor] : class_weights_in(given)) {
    const float label = parsing.signed_labels && written == 0 ? -1 : written;
    if (chosen.classes > 0
            ? label < 1 || double{label} > chosen.classes || label != std::floor(label)
            : parsing.signed_labels && std::abs(label) > 1) {
      given.refuse("classweight", fmt::format("no example can have the label {}{}", written,
                                              chosen.classes > 0 ? "; classes count from 1" : ""));
    }
    if (!parsing.class_weights.emplace(label, factor).second)
      given.refuse("classweight", fmt::format("the label {} has two weights", label));
  }
  return parsing;
}

formats::input_options options_from(const settings& given) {
  formats::input_options options{.paths = given.get<std::vector<std::string>>("data"),
                                 .encoding = jobs::text_or_empty(given, "encoding")};
  const std::string format = jobs::text_or_empty(given, "format");
  if (!format.empty())
    options.tables = format != "vw";
  for (const char* name : {"label", "categorical", "text", "weight", "tag", "delimiter", "decimal",
                           "header", "quote"}) {
    if (given.has(name) && format == "vw")
      given.refuse(name, "has no effect, because only CSV and TSV have columns");
    // Where some names say which files are tables, the others are not.
    if (given.has(name) && std::ranges::none_of(options.paths, formats::has_table_extension))
      options.tables = true;
  }
  options.csv = jobs::options_from(given);
  if (format == "tsv" && !given.has("delimiter"))
    options.csv.delimiter = '\t';
  formats::column_flags& columns = options.columns;
  for (const auto& [name, column] :
       {std::pair{"label", &columns.label}, {"weight", &columns.weight}, {"tag", &columns.tag}}) {
    *column = jobs::text_or_empty(given, name);
    if (given.has(name) && column->empty())
      given.refuse(name, "needs a column's name or number");
  }
  for (const auto& [name, list] :
       {std::pair{"categorical", &columns.categorical}, {"text", &columns.text}}) {
    if (given.has(name))
      *list = given.get<std::vector<std::string>>(name);
  }
  return options;
}

std::vector<parameter> model_parameters() {
  return {
      {.name = "bit_precision",
       .holds = type::integer,
       .help = "The table has 2^N weights of 16 bytes (default 18)",
       .least = 1,
       .most = 32,
       .flags = {"-b"}},
      {.name = "hash",
       .help = "With strings (default), a name of digits alone is its own index",
       .choices = {"strings", "all"}},
      {"noconstant", type::boolean, "Leave out the constant feature"},
      {.name = "quadratic",
       .help = "Multiply the features of two namespaces, named by first letter; : is any",
       .list = true,
       .flags = {"-q"}},
      {.name = "cubic", .help = "Multiply the features of three namespaces", .list = true},
      {.name = "interactions",
       .help = "Multiply the features of two or more namespaces",
       .list = true},
      {.name = "ngram",
       .help = "Add runs of up to N features; aN does so only in namespace a",
       .list = true},
      {.name = "skips",
       .help = "Let an n-gram skip up to N features; aN as for ngram",
       .list = true},
      {.name = "ignore", .help = "Drop the namespaces with these first letters", .list = true},
      {.name = "keep",
       .help = "Drop all but the namespaces with these first letters",
       .list = true},
      {.name = "oaa",
       .holds = type::integer,
       .help = "Choose among the classes 1 to N, one against all",
       .least = 2,
       .most = 65536},
      {.name = "named_labels", .help = "With oaa, the classes' names, with commas between them"},
      {"probabilities", type::boolean, "With oaa, predict a probability for each class"},
      {.name = "loss_function",
       .help = "The loss to minimise (default squared)",
       .choices = {"squared", "logistic", "hinge", "quantile"}},
      {.name = "quantile_tau",
       .holds = type::real,
       .help = "The quantile that the quantile loss predicts (default 0.5)",
       .least = 0,
       .most = 1},
      {.name = "link",
       .help = "With logistic, predictions are written as probabilities",
       .choices = {"identity", "logistic"}},
      {"binary", type::boolean, "Predict -1 or 1, and report the error rate as the loss"},
      {"min_prediction", type::real, "The lowest prediction, instead of the lowest label so far"},
      {"max_prediction", type::real, "The highest prediction, instead of the highest label so far"},
      {"sgd", type::boolean, "Plain gradient descent, without the next three"},
      {"adaptive", type::boolean,
       "A rate for each weight; naming any of these three drops the rest"},
      {"normalized", type::boolean, "Updates that do not depend on the scale of a feature"},
      {"invariant", type::boolean, "Updates that cannot overshoot at any importance"},
      {.name = "learning_rate",
       .holds = type::real,
       .help = "Default 0.5 if the update is adaptive and normalized, otherwise 10",
       .least = 0,
       .flags = {"-l"}},
      {.name = "power_t",
       .holds = type::real,
       .help = "The power with which the rate decays (default 0.5)",
       .least = 0},
      {.name = "initial_t",
       .holds = type::real,
       .help = "Where the decay starts; default 0 if adaptive or normalized, otherwise 1",
       .least = 0},
      {.name = "l1",
       .holds = type::real,
       .help = "The penalty on the weights' magnitudes, which makes small ones 0",
       .least = 0},
      {.name = "l2",
       .holds = type::real,
       .help = "The penalty on the weights' squares",
       .least = 0},
      {"ftrl", type::boolean, "Learn by FTRL-Proximal instead of gradient descent"},
      {.name = "ftrl_alpha",
       .holds = type::real,
       .help = "FTRL's learning rate (default 0.5)",
       .least = 0},
      {.name = "ftrl_beta",
       .holds = type::real,
       .help = "Damps FTRL's first steps (default 1)",
       .least = 0},
      {.name = "shards",
       .holds = type::integer,
       .help = "Divide the weights into N ranges, which the ranks share out",
       .least = 1,
       .most = 4096},
      {.name = "delay",
       .holds = type::integer,
       .help = "Shards get an example's feedback this many examples later (default 1024)",
       .least = 0,
       .most = 1 << 20},
      {.name = "rule",
       .help = "How shards learn from the combined prediction (default backprop)",
       .choices = {"local", "global", "corrective", "backprop"}},
  };
}

setting_list given_settings(const settings& parameters) {
  setting_list list;
  for (const parameter& known : model_parameters()) {
    if (parameters.given(known.name))
      add_setting(list, known.name, parameters.at(known.name));
  }
  return list;
}

}  // namespace troupe::learn
