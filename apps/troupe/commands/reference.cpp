#include "apps/troupe/commands/reference.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <troupe/task_kind.hpp>

#include "actors/job/spec/toml_text.hpp"
#include "base/core/messages.hpp"

namespace troupe::apps {

namespace {

std::string in_columns(const rows& entries, std::string_view indent) {
  std::size_t width = 0;
  for (const auto& [name, help] : entries)
    width = std::max(width, name.size());
  std::string text;
  for (const auto& [name, help] : entries)
    text += fmt::format("{}{:{}}  {}\n", indent, name, width, help);
  return text;
}

std::string section(std::string_view title, const rows& entries) {
  return entries.empty() ? "" : fmt::format("\n{}:\n{}", title, in_columns(entries, "  "));
}

std::string explain_link(std::string_view help, std::string_view carries, bool optional) {
  return fmt::format("{} ({}{})", help, carries, optional ? "; optional" : "");
}

rows port_rows(const std::vector<port>& ports) {
  rows entries;
  for (const port& each : ports)
    entries.emplace_back(each.name, explain_link(each.help, each.record_name, each.optional));
  return entries;
}

rows parameter_rows(const std::vector<parameter>& declared) {
  rows parameters;
  for (const parameter& each : declared) {
    parameters.emplace_back(fmt::format("{} = {}", each.name, placeholder(each)),
                            explain(each, each.list ? "one value or a list" : ""));
  }
  return parameters;
}

std::string describe_placement(const kind& type) {
  if (type.on.how != placement::rule::listed)
    return type.on.how == each_rank ? "each rank" : "each node";
  return fmt::format("rank {}", fmt::join(type.on.ranks, ", "));
}

}  // namespace

std::string list_kinds() {
  rows entries;
  for (const std::string& name : kind_names())
    entries.emplace_back(name, find_kind(name)->help);
  rows tasks;
  for (const std::string& name : task_kind_names())
    tasks.emplace_back(name, find_task_kind(name)->help);
  return in_columns(entries, "") + section("Tasks, for task = { kind = NAME, ... }", tasks);
}

std::vector<std::string> kind_and_task_names() {
  std::vector<std::string> names = kind_names();
  std::ranges::copy(task_kind_names(), std::back_inserter(names));
  return names;
}

description description_of(const std::string& name) {
  const kind* type = find_kind(name);
  if (type == nullptr) {
    if (const task_kind* task = find_task_kind(name))
      return {.help = task->help, .parameters = parameter_rows(task->parameters)};
    base::refuse({}, "unknown kind {}{}", base::quote(name),
                 base::suggest(name, kind_and_task_names()));
  }
  rows calls;
  for (const call& each : type->calls)
    calls.emplace_back(each.name, explain_link(each.help, each.protocol, each.optional));
  std::string facts = fmt::format("Runs on {} by default{}.\n", describe_placement(*type),
                                  type->single ? ", and has a single instance" : "");
  if (!type->serves.empty())
    facts += fmt::format("Serves {}.\n", fmt::join(type->serves, ", "));
  return {type->help,
          facts,
          port_rows(type->inputs),
          port_rows(type->outputs),
          calls,
          parameter_rows(type->parameters)};
}

std::string describe_kind(const std::string& name) {
  const description found = description_of(name);
  return fmt::format("{}: {}\n{}", name, found.help, found.facts) +
         section("Inputs", found.inputs) + section("Outputs", found.outputs) +
         section("Calls", found.calls) + section("Parameters", found.parameters);
}

std::string explain(const parameter& declared, std::string_view note) {
  std::vector<std::string> notes;
  if (declared.required)
    notes.emplace_back("required");
  if (!declared.choices.empty())
    notes.push_back(fmt::to_string(fmt::join(declared.choices, ", ")));
  if (declared.least && declared.most)
    notes.push_back(fmt::format("{} to {}", *declared.least, *declared.most));
  else if (declared.least)
    notes.push_back(fmt::format("at least {}", *declared.least));
  else if (declared.most)
    notes.push_back(fmt::format("at most {}", *declared.most));
  const std::string fallback = declared.fallback ? jobs::toml_value(*declared.fallback) : "";
  if (!fallback.empty() && fallback != "false" && fallback != "[]")
    notes.push_back("default " + fallback);
  if (!note.empty())
    notes.emplace_back(note);
  const std::string_view help = declared.help;
  if (notes.empty())
    return declared.help;
  if (help.ends_with(')'))
    return fmt::format("{}; {})", help.substr(0, help.size() - 1), fmt::join(notes, "; "));
  return fmt::format("{} ({})", help, fmt::join(notes, "; "));
}

std::string placeholder(const parameter& declared) {
  switch (declared.holds) {
    case parameter::type::boolean:
      return "BOOL";
    case parameter::type::integer:
      return "INTEGER";
    case parameter::type::real:
      return "NUMBER";
    case parameter::type::text:
    case parameter::type::program:
      return "TEXT";
    case parameter::type::table:
    case parameter::type::task:
      return "TABLE";
    default:
      return "FILE";
  }
}

}  // namespace troupe::apps
