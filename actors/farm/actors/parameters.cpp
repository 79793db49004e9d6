#include "actors/farm/actors/parameters.hpp"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <tuple>

#include <fmt/format.h>

#include "actors/farm/commands/command.hpp"
#include "actors/farm/commands/command_file.hpp"
#include "actors/farm/commands/sweep.hpp"
#include "actors/job/spec/parameters.hpp"
#include "actors/job/spec/table_parameters.hpp"

namespace troupe::farm {

namespace {

std::ptrdiff_t standard_input_readers(const settings& given) {
  if (given.has("commands"))
    return given.get<std::string>("commands") == "-" ? 1 : 0;
  return (jobs::text_or_empty(given, "rows") == "-" ? 1 : 0) +
         std::ranges::count_if(given.get<std::vector<std::string>>("param"),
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
  const char* const values = given.has("rows")                          ? "rows"
                             : !given.get<value::list>("param").empty() ? "param"
                             : !given.get<value::list>("range").empty() ? "range"
                                                                        : nullptr;
  if (given.has("template") && values == nullptr)
    given.refuse("template", "a 'template' needs values from 'param', 'range' or 'rows'");
  if (!given.has("template") && values != nullptr)
    given.refuse(values, fmt::format("'{}' needs a 'template'", values));
  if (source == nullptr)
    given.refuse("commands", "a farm needs a file of 'commands', a 'template' or 'command' tables");
}

/// Other outputs of an actor may replace its inputs at the end, but the log is written at once.
void check_log_is_no_input(const settings& given) {
  std::vector<value> inputs = value_files(given);
  for (const char* each : {"commands", "rows"}) {
    if (given.has(each))
      inputs.push_back(given.at(each));
  }
  for (const value& input : inputs) {
    const auto path = input.as<std::string>();
    if (std::error_code missing;
        std::filesystem::equivalent(path, given.get<std::string>("joblog"), missing))
      given.refuse("joblog",
                   fmt::format("the job log would overwrite the farm's input '{}'", path));
  }
}

}  // namespace

command with_limits(command made, const settings& given) {
  if (given.given("timeout"))
    made.timeout = given.get<double>("timeout");
  if (given.given("cores"))
    made.cores = given.get<unsigned>("cores");
  if (given.given("gpus"))
    made.gpus = static_cast<float>(process::gpus_of(given));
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
      {.name = "range",
       .help = "NAME=FROM:TO or NAME=FROM:TO:STEP: numbers for the template",
       .fallback = value::list{},
       .list = true},
      {"rows", input_path,
       "A CSV file, each of whose rows fills the template by its columns' names"},
      {.name = "command",
       .holds = table,
       .help = "Commands as tables of name, run, after, priority, cores, gpus and timeout",
       .list = true},
      jobs::encoding_parameter(),
      {"journal", output_path, "Record attempts and results in this file"},
      {"resume", boolean, "Run only what has no result in the journal", false},
      {"resume_failed", boolean, "Resume, and run the failed commands again too", false},
      {"joblog", output_path,
       "Write a row of CSV for each command, with its host, times and status"},
      {.name = "halt",
       .holds = integer,
       .help = "Start no more commands once so many have failed",
       .least = 1},
      {"dry_run", boolean, "Print the commands instead of running them", false},
      {"keep_order", boolean, "Print output in the order of the commands", false},
  };
  std::ranges::copy(process::attempt_parameters(), std::inserter(all, all.end() - 1));
  // The journal knows each command by its text, so only the journal itself must stay.
  for (parameter& each : all)
    each.free_on_resume = each.name != "journal";
  return all;
}

std::vector<value> value_files(const settings& given) {
  return given.has("template") ? sweep{given}.files() : std::vector<value>{};
}

void check_farm(const settings& given) {
  check_one_source(given);
  for (const char* each : {"journal", "joblog"}) {
    if (jobs::text_or_empty(given, each) == "-")
      given.refuse(each, fmt::format("a {} must be a regular file", each));
  }
  if (given.get<bool>("dry_run") &&
      (given.get<bool>("resume") || given.get<bool>("resume_failed") ||
       given.connected("job.checkpoint")))
    given.refuse("dry_run",
                 "a dry run lists all commands, so it cannot resume or take checkpoints");
  process::gpus_of(given);
  if (standard_input_readers(given) > 1)
    given.refuse("param", "only one parameter can read standard input");
  if (standard_input_readers(given) > 0 && !given.connected("stdin"))
    given.refuse(given.has("commands") ? "commands"
                 : given.has("rows")   ? "rows"
                                       : "param",
                 "only rank 0 has standard input, so this farm must be on rank 0");
  for (const char* each : {"resume", "resume_failed"}) {
    if (given.get<bool>(each) && !given.has("journal") && !given.connected("job.checkpoint"))
      given.refuse(each, "there is nothing to resume without a 'journal' or a checkpoint folder");
  }
  if (given.has("encoding") && !given.has("commands") && !given.has("rows") &&
      value_files(given).empty())
    given.refuse("encoding", "'encoding' has no effect, because the farm reads no file");
  if (given.has("joblog"))
    check_log_is_no_input(given);
  process::shell_of(given);
  if (given.has("template"))
    std::ignore = sweep{given};
  else if (given.has("command"))
    read_tables(given.get<value::list>("command"), with_limits({}, given));
}

double most_gpus(const settings& given) {
  if (!given.has("command"))
    return process::gpus_of(given);
  double most = 0;
  for (const command& each :
       read_tables(given.get<value::list>("command"), with_limits({}, given)).commands)
    most = std::max<double>(most, each.gpus);
  return most;
}

command_list load_commands(const settings& given, const std::atomic<bool>& cancelled) {
  const text_reading reading{jobs::text_or_empty(given, "encoding"), cancelled};
  if (given.has("template"))
    return sweep{given}.expand(with_limits({}, given), reading);
  if (given.has("command"))
    return read_tables(given.get<value::list>("command"), with_limits({}, given));
  return read_commands(given.get<std::string>("commands"), with_limits({}, given), reading);
}

}  // namespace troupe::farm
