#include "actors/learn/model/model_table.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/core/messages.hpp"

namespace troupe::learn {

namespace {

/// In the order of `formats::column_type`.
constexpr std::array<std::string_view, 8> type_names{"auto",  "category", "verbatim", "text",
                                                     "label", "weight",   "tag",      "ignored"};

formats::table_column column_from(const std::string& line) {
  const std::size_t colon = line.find(':');
  const auto type = std::ranges::find(type_names, line.substr(0, colon));
  if (colon == std::string::npos || type == type_names.end())
    base::refuse({}, "unknown type of column {}", base::quote(line));
  return {line.substr(colon + 1), static_cast<formats::column_type>(type - type_names.begin())};
}

}  // namespace

setting_list as_lines(const std::optional<table_schema>& table) {
  setting_list lines;
  if (!table)
    return lines;
  for (const auto& [name, type] : table->columns)
    lines.emplace("column",
                  fmt::format("{}:{}", type_names.at(static_cast<std::size_t>(type)), name));
  lines.emplace("header", table->headerless ? "false" : "true");
  for (const std::string& name : table->labels)
    lines.emplace("label", name);
  for (const std::string& word : table->selectors)
    lines.emplace("selector", word);
  return lines;
}

std::optional<table_schema> schema_from(const setting_list& lines, const model_settings& chosen) {
  if (lines.empty())
    return std::nullopt;
  table_schema table;
  for (const auto& [name, text] : lines) {
    if (name == "column")
      table.columns.push_back(column_from(text));
    else if (name == "header")
      table.headerless = text == "false";
    else if (name == "label")
      table.labels.push_back(text);
    else if (name == "selector")
      table.selectors.push_back(text);
    else
      base::refuse({}, "unknown entry {} about its table", base::quote(name));
  }
  if (!table.labels.empty() && table.labels.size() != std::max(chosen.classes, 2U))
    throw input_error{"its labels do not fit its classes"};
  return table;
}

formats::feature_selection selection_in(const setting_list& given) {
  formats::feature_selection words;
  for (const auto& [name, word] : given) {
    if (name == "ignore" || name == "keep")
      (name == "keep" ? words.keep : words.ignore).push_back(word);
  }
  return words;
}

setting_list without_selectors(setting_list given, const std::optional<table_schema>& table) {
  std::erase_if(given, [&](const auto& entry) {
    return table && (entry.first == "ignore" || entry.first == "keep") &&
           std::ranges::count(table->selectors, entry.second) > 0;
  });
  return given;
}

model_settings with_groups_left(const model_settings& chosen,
                                const formats::feature_selection& selection,
                                const table_schema& table) {
  if (selection == formats::feature_selection{})
    return chosen;
  setting_list list = chosen.list();
  list.erase("ignore");
  list.erase("keep");
  const formats::feature_selection left = selection.without(table);
  for (const std::string& letters : left.ignore)
    list.emplace("ignore", letters);
  for (const std::string& letters : left.keep)
    list.emplace("keep", letters);
  return model_settings::from(list);
}

formats::table_expectations expectations_of(const model_settings& chosen, bool training) {
  return {.training = training,
          .classes = chosen.classes,
          .ignored_groups = chosen.ignore,
          .kept_groups = chosen.keep,
          .names_labels = !chosen.labels.empty()};
}

}  // namespace troupe::learn
