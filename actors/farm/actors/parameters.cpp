#include "actors/farm/actors/parameters.hpp"

#include <algorithm>
#include <iterator>

#include <fmt/format.h>

#include "actors/farm/commands/command.hpp"
#include "actors/farm/commands/command_file.hpp"
#include "actors/farm/commands/sweep.hpp"
#include "actors/job/spec/parameters.hpp"
#include "actors/job/spec/table_parameters.hpp"

namespace troupe::farm {

namespace {

sweep sweep_of(const settings& given) {
  return {given.at("template"), given.get<value::list>("param")};
}

std::ptrdiff_t standard_input_readers(const settings& given) {
  if (given.has("commands"))
    return given.get<std::string>("commands") == "-" ? 1 : 0;
  return std::ranges::count_if(given.get<std::vector<std::string>>("param"),
                               [](const std::string& each) { return each.ends_with("=@-"); });
}

void check_one_source(const settings& given) {
  const char* source = nullptr;
  for (const char* each : {"commands", "template", "command"}) {
    if (!given.has(each))
      continue;
    if (source != nullptr)
      given.refuse(each, fmt::format("a farm takes '{}' or '{}', not both", source, each));
    source = each;
  }
  if (given.has("template") == given.get<value::list>("param").empty())
    given.refuse(given.has("template") ? "template" : "param",
                 "'template' and 'param' need each other");
  if (source == nullptr)
    given.refuse("commands", "a farm needs a file of 'commands', a 'template' or 'command' tables");
}

}  // namespace

command with_limits(command made, const settings& given) {
  if (given.given("timeout"))
    made.timeout = given.get<double>("timeout");
  if (given.given("cores"))
    made.cores = given.get<unsigned>("cores");
  return made;
}

std::vector<parameter> farm_parameters() {
  using enum parameter::type;
  std::vector<parameter> all{
      {"commands", input_path, "A file with a command on each line, or -"},
      {.name = "template", .help = "A command with {NAME}, run for each combination of values"},
      {.name = "param",
       .help = "NAME=A,B or NAME=@FILE: values for the template",
       .fallback = value::list{},
       .list = true},
      {.name = "command",
       .holds = table,
       .help = "Commands as tables of name, run, after, priority, cores and timeout",
       .list = true},
      jobs::encoding_parameter(),
      {"journal", output_path, "Record attempts and results in this file"},
      {"resume", boolean, "Run only what has no result in the journal", false},
      {"resume_failed", boolean, "Resume, and run the failed commands again too", false},
      {"keep_order", boolean, "Print output in the order of the commands", false},
  };
  std::ranges::copy(process::attempt_parameters(), std::inserter(all, all.end() - 1));
  // The journal knows each command by its text, so only the journal itself must stay.
  for (parameter& each : all)
    each.free_on_resume = each.name != "journal";
  return all;
}

std::vector<value> value_files(const settings& given) {
  return given.has("template") ? sweep_of(given).files() : std::vector<value>{};
}

void check_farm(const settings& given) {
  check_one_source(given);
  if (given.has("journal") && given.get<std::string>("journal") == "-")
    given.refuse("journal", "a journal must be a regular file");
  if (standard_input_readers(given) > 1)
    given.refuse("param", "only one parameter can read standard input");
  if (standard_input_readers(given) > 0 && !given.connected("stdin"))
    given.refuse(given.has("commands") ? "commands" : "param",
                 "only rank 0 has standard input, so this farm must be on rank 0");
  for (const char* each : {"resume", "resume_failed"}) {
    if (given.get<bool>(each) && !given.has("journal") && !given.connected("job.checkpoint"))
      given.refuse(each, "there is nothing to resume without a 'journal' or a checkpoint folder");
  }
  if (given.has("encoding") && !given.has("commands") && value_files(given).empty())
    given.refuse("encoding", "'encoding' has no effect, because the farm reads no file");
  process::shell_of(given);
  if (given.has("template"))
    sweep_of(given);
  else if (given.has("command"))
    read_tables(given.get<value::list>("command"), with_limits({}, given));
}

command_list load_commands(const settings& given, const std::atomic<bool>& cancelled) {
  const text_reading reading{jobs::text_or_empty(given, "encoding"), cancelled};
  if (given.has("template"))
    return sweep_of(given).expand(with_limits({}, given), reading);
  if (given.has("command"))
    return read_tables(given.get<value::list>("command"), with_limits({}, given));
  return read_commands(given.get<std::string>("commands"), with_limits({}, given), reading);
}

}  // namespace troupe::farm
