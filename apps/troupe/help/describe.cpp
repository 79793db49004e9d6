// A tool of the build: copies a template, and fills its @MARKS@ from the declarations of the
// commands and kinds.

#include <cstdio>
#include <fstream>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <troupe/task_kind.hpp>

#include "apps/troupe/commands/commands.hpp"
#include "apps/troupe/commands/reference.hpp"
#include "base/files/file.hpp"

namespace troupe::apps {

namespace {

using enum flag::form;

/// Replaces each name by its text, one after the other.
std::string replaced(std::string text, const rows& replacements) {
  for (const auto& [from, to] : replacements) {
    for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
      text.replace(at, from.size(), to);
  }
  return text;
}

bool is_operand(const flag& declared) {
  return declared.shape == operand || declared.shape == operands;
}

/// Commands share many flags, and kinds many parameters. A page explains each where it first comes.
class repeats {
 public:
  /// The entries that are new. Adds the names of the others to `known`, under their first owner.
  rows sift(const std::string& owner, const rows& entries, std::map<std::string, words>& known) {
    rows fresh;
    for (const auto& entry : entries) {
      if (const auto [first, added] = owners_.try_emplace(entry, owner); added)
        fresh.push_back(entry);
      else
        known[first->second].push_back(entry.first);
    }
    return fresh;
  }

 private:
  std::map<rows::value_type, std::string> owners_;
};

// The man page

std::string roff(const std::string& text) {
  return replaced(text, {{"\\", "\\e"},
                         {"-", "\\-"},
                         {"'", "\\(aq"},
                         {"`", "\\(ga"},
                         {"^", "\\(ha"},
                         {"~", "\\(ti"}});
}

std::string roff_term(const flag& declared) {
  const std::string names = roff(fmt::to_string(fmt::join(declared.names, ", ")));
  if (is_operand(declared))
    return fmt::format("\\fI{}\\fR{}", names, declared.shape == operands ? "..." : "");
  if (declared.shape != valued)
    return fmt::format("\\fB{}\\fR", names);
  return fmt::format("\\fB{}\\fR\\ \\fI{}\\fR", names, roff(declared.placeholder));
}

std::string man_commands() {
  std::string text;
  repeats seen;
  for (const command& each : all_commands()) {
    std::string usage = fmt::format("troupe {} [\\fIFLAG\\fR]...", each.name);
    std::string own;
    rows entries;
    for (const flag& declared : each.flags) {
      if (is_operand(declared)) {
        usage += " " + roff_term(declared);
        own += fmt::format(".TP\n{}\n\\&{}\n", roff_term(declared), roff(declared.help));
      } else {
        entries.emplace_back(roff_term(declared), roff(declared.help));
      }
    }
    std::map<std::string, words> known;
    for (const auto& [term, help] : seen.sift(each.name, entries, known))
      own += fmt::format(".TP\n{}\n\\&{}\n", term, help);
    text += fmt::format(".SS \"{}\"\n{}.\n{}", usage, roff(each.help), own);
    for (const auto& [owner, terms] : known)
      text += fmt::format(".PP\nAs for \\fB{}\\fR:\n{}.\n", owner, fmt::join(terms, ";\n"));
  }
  return text;
}

// Completion

/// What may stand for a flag's value, in the terms of troupe.bash.in.
std::string completion_of(const flag& declared) {
  if (!declared.choices.empty())
    return fmt::format("words {}", fmt::join(declared.choices, " "));
  if (declared.shape == bare || declared.shape == boolean)
    return declared.shape == bare ? "bare" : "boolean";
  if (is_operand(declared) || declared.placeholder == "FILE")
    return "file";
  return declared.placeholder == "DIR" ? "folder" : "text";
}

std::string completion_table() {
  words lines;
  for (const command& each : all_commands()) {
    lines.push_back(fmt::format("['{} --help']='bare'", each.name));
    for (const flag& declared : each.flags) {
      for (const std::string& name : is_operand(declared) ? words{"operand"} : declared.names)
        lines.push_back(fmt::format("['{} {}']='{}'", each.name, name, completion_of(declared)));
    }
  }
  return fmt::to_string(fmt::join(lines, "\n    "));
}

std::string command_names() {
  words names;
  for (const command& each : all_commands())
    names.push_back(each.name);
  return fmt::to_string(fmt::join(names, " "));
}

// The reference of kinds

std::string markdown(const std::string& text) {
  return replaced(text, {{"\\", "\\\\"}, {"|", "\\|"}, {"*", "\\*"}, {"<", "\\<"}});
}

std::string markdown_rows(const rows& entries, std::string_view prefix) {
  std::string text;
  for (const auto& [name, help] : entries)
    text += fmt::format("| `{}{}` | {} |\n", prefix, name, markdown(help));
  return text;
}

std::string abilities(const std::string& name) {
  const kind* type = find_kind(name);
  if (type == nullptr)
    return "";
  return fmt::format("{}{}", type->gpu ? "Has a GPU path.\n" : "",
                     type->checkpoints ? "Works with checkpoints.\n" : "");
}

std::string markdown_kinds(const words& names, repeats& seen) {
  std::string text;
  for (const std::string& name : names) {
    const description found = description_of(name);
    text += fmt::format("\n### `{}`\n\n{}.\n{}{}", name, markdown(found.help), found.facts,
                        abilities(name));
    std::map<std::string, words> known;
    const std::string keys = markdown_rows(found.inputs, "in.") +
                             markdown_rows(found.calls, "uses.") +
                             markdown_rows(seen.sift(name, found.parameters, known), "");
    if (!keys.empty())
      text += "\n| Key | Meaning |\n|---|---|\n" + keys;
    for (auto& [owner, parameters] : known) {
      for (std::string& each : parameters)
        each.resize(each.find(' '));
      text += fmt::format("\nAs for `{}`: `{}`.\n", owner, fmt::join(parameters, "`, `"));
    }
    if (!found.outputs.empty())
      text += "\n| Output | Carries |\n|---|---|\n" + markdown_rows(found.outputs, "");
  }
  return text;
}

void fill(const std::string& from, const std::string& to) {
  const std::optional<std::string> text = base::try_read_text(from);
  if (!text)
    throw error{base::describe_errno(from, "read")};
  register_built_in_kinds();
  repeats seen;
  const rows marks{{"@VERSION@", TROUPE_VERSION},
                   {"@MAN_COMMANDS@\n", man_commands()},
                   {"@COMMAND_NAMES@", command_names()},
                   {"@COMPLETIONS@", completion_table()},
                   {"@KINDS@\n", markdown_kinds(kind_names(), seen)},
                   {"@TASKS@\n", markdown_kinds(task_kind_names(), seen)}};
  if (std::ofstream out{to}; !(out << replaced(*text, marks) << std::flush))
    throw error{base::describe_errno(to, "write")};
}

}  // namespace

}  // namespace troupe::apps

int main(int count, char** arguments) {
  try {
    if (count != 3)
      throw troupe::input_error{"usage: troupe_describe TEMPLATE OUT"};
    troupe::apps::fill(arguments[1], arguments[2]);
    return 0;
  } catch (const std::exception& problem) {
    std::fprintf(stderr, "%s\n", problem.what());
    return 1;
  }
}
