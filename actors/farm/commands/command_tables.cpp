#include <map>

#include <fmt/format.h>

#include "actors/farm/actors/parameters.hpp"
#include "actors/farm/commands/command.hpp"
#include "actors/job/spec/parameters.hpp"
#include "base/core/messages.hpp"

namespace troupe::farm {

namespace {

std::vector<parameter> table_keys() {
  std::vector<parameter> keys{
      {.name = "name"},
      {.name = "run", .help = "the shell command", .required = true},
      {.name = "after", .fallback = value::list{}, .list = true},
      {.name = "priority", .fallback = "normal", .choices = {"high", "normal", "low"}}};
  for (const parameter& each : process::attempt_parameters()) {
    if (each.name != "retries")
      keys.push_back(each);
  }
  return keys;
}

command read_table(const settings& table, const command& defaults) {
  command made = with_limits(defaults, table);
  made.run = table.get<std::string>("run");
  process::check_text(made.run, table.at("run").where);
  if (table.has("name")) {
    made.name = table.get<std::string>("name");
    if (made.name.empty())
      table.refuse("name", "the name is empty");
  }
  if (const auto level = table.get<std::string>("priority"); level != "normal")
    made.level = level == "high" ? priority::high : priority::low;
  return made;
}

/// A depth-first search with a stack of its own, since a chain can be as long as the list.
void refuse_cycles(const std::vector<command>& commands, const std::vector<settings>& tables) {
  enum class mark : char { unseen, on_path, clear };
  struct step {
    std::size_t at;
    std::size_t followed = 0;
  };
  std::vector<mark> marks(commands.size(), mark::unseen);
  for (std::size_t root = 0; root < commands.size(); ++root) {
    for (std::vector<step> path{{root}}; !path.empty();) {
      step& top = path.back();
      if (marks[top.at] == mark::clear || top.followed == commands[top.at].after.size()) {
        marks[top.at] = mark::clear;
        path.pop_back();
        continue;
      }
      marks[top.at] = mark::on_path;
      const std::size_t next = commands[top.at].after[top.followed++];
      if (marks[next] == mark::on_path) {
        std::string cycle;
        for (auto each = std::ranges::find(path, next, &step::at); each != path.end(); ++each)
          cycle += label(commands[each->at]) + " -> ";
        tables[next].refuse(
            "after", fmt::format("these commands wait for each other in a cycle: {}{}", cycle,
                                 label(commands[next])));
      }
      path.push_back({next});
    }
  }
}

}  // namespace

command_list read_tables(const value::list& tables, const command& defaults) {
  const std::vector<parameter> keys = table_keys();
  command_list list;
  std::vector<settings> checked;
  std::map<std::string, std::uint32_t> named;
  for (const value& table : tables) {
    const settings& given = checked.emplace_back(
        jobs::check_parameters(keys, table.as<value::table>(), "a command", table.where));
    const auto position = static_cast<std::uint32_t>(list.commands.size());
    command& made = list.commands.emplace_back(read_table(given, defaults));
    made.line = given.at("run").where.line;
    if (made.line != 0)
      list.file = given.at("run").where.file;
    if (!made.name.empty() && !named.emplace(made.name, position).second)
      given.refuse("name", fmt::format("two commands are named {}", base::quote(made.name)));
  }
  for (std::size_t each = 0; each < checked.size(); ++each) {
    for (const value& needed : checked[each].get<value::list>("after")) {
      const auto name = needed.as<std::string>();
      const auto found = named.find(name);
      if (found == named.end()) {
        std::vector<std::string> names = jobs::names_of(list.commands);
        std::erase(names, "");
        base::refuse(needed.where, "no command is named {}{}", base::quote(name),
                     base::suggest(name, names));
      }
      list.commands[each].after.push_back(found->second);
    }
  }
  refuse_cycles(list.commands, checked);
  return list;
}

}  // namespace troupe::farm
