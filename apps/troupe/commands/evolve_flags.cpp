#include "apps/troupe/commands/evolve_flags.hpp"

#include <troupe/task_kind.hpp>

#include "actors/evolve/engines/space_settings.hpp"
#include "actors/job/spec/options.hpp"
#include "actors/job/spec/parameters.hpp"
#include "actors/job/spec/registry.hpp"
#include "apps/troupe/commands/flags.hpp"
#include "base/core/messages.hpp"

namespace troupe::apps {

namespace {

words split(const std::string& text, char separator) {
  words parts(1);
  for (const char each : text) {
    if (each == separator)
      parts.emplace_back();
    else
      parts.back() += each;
  }
  return parts;
}

value located(value given, const std::string& flag) {
  jobs::locate(given, {flag});
  return given;
}

std::string one_word(const arguments& given, const std::string& flag) {
  return flag_value({}, flag, given[flag]).as<std::string>();
}

value read_range(const std::string& text, const std::string& flag, const std::string& name,
                 bool may_step = false) {
  const words ends = split(text, ':');
  if (ends.size() != 2 && !(may_step && ends.size() == 3))
    base::refuse({flag}, "expected LO:HI{}, not {}", may_step ? " or LO:HI:STEP" : "",
                 base::quote(text));
  return flag_value({.name = name, .holds = parameter::type::real, .list = true}, flag, ends);
}

/// `NAME=TYPE:LO:HI[:STEP]` or `NAME=choice:A,B`, as one table of `space`.
value read_param(const std::string& text) {
  const std::size_t equals = text.find('=');
  const std::size_t colon = text.find(':', equals);
  if (colon == std::string::npos) {
    base::refuse({"--param"}, "expected NAME=real|log|int|logint:LO:HI or NAME=choice:A,B, not {}",
                 base::quote(text));
  }
  const std::string name = text.substr(0, equals);
  const std::string type = text.substr(equals + 1, colon - equals - 1);
  const std::string rest = text.substr(colon + 1);
  flag_value({.name = "TYPE", .choices = {"real", "log", "int", "logint", "choice"}}, "--param",
             {type});
  const words choices = split(rest, ',');
  const value range = type == "choice" ? value::list(choices.begin(), choices.end())
                                       : read_range(rest, "--param", name, true);
  return value::table{{name, value::table{{type, range}}}};
}

/// `A,B` in the order of the parameters, or `NAME=A,NAME=B`, as one table of `start`.
value read_start(const std::string& text, const search_space& space) {
  const words parts = split(text, ',');
  const bool named = parts.front().find('=') != std::string::npos;
  if (!named && parts.size() != space.size())
    base::refuse({"--start"}, "expected {} values, found {}", space.size(), parts.size());
  value::table point;
  for (std::size_t at = 0; at < parts.size(); ++at) {
    const std::string& part = parts[at];
    const std::size_t equals = part.find('=');
    if (!named) {
      point[space[at].name] = part;
    } else if (equals == std::string::npos ||
               !point.emplace(part.substr(0, equals), part.substr(equals + 1)).second) {
      base::refuse({"--start"}, "expected NAME=VALUE once for each parameter, not {}",
                   base::quote(part));
    }
  }
  return point;
}

void set_space(const arguments& given, actor_spec& search) {
  if (given.has("--dim")) {
    const parameter& dim = *jobs::find_named(jobs::kind_of(search).parameters, "dim");
    search.set("dim", flag_value(dim, "--dim", given["--dim"]));
  }
  if (given.has("--bounds"))
    search.set("bounds", read_range(one_word(given, "--bounds"), "--bounds", "bounds"));
  value::list parts;
  for (const std::string& each : given["--param"])
    parts.push_back(read_param(each));
  if (!parts.empty())
    search.set("space", located(parts, "--param"));
  if (!given.has("--start"))
    return;
  const search_space space =
      engines::read_space({search.keys, {{"space", value::list{}}}, {}}).space;
  value::list points;
  for (const std::string& each : given["--start"])
    points.push_back(read_start(each, space));
  search.set("start", located(points, "--start"));
}

void add_trials(const arguments& given, job& work) {
  const std::string kind = given.has("--worker") ? "worker" : "command";
  const std::string source = "--" + kind;
  value::table task{{"kind", kind}};
  for (const auto& [flag, key] : {std::pair{"--timeout", "timeout"},
                                  {"--retries", "retries"},
                                  {"--gpus", "gpus"},
                                  {"--shell", "shell_path"}}) {
    if (!given.has(flag))
      continue;
    if (!given.has(source))
      throw input_error{{flag}, "applies only to --command and --worker"};
    const parameter& declared = *jobs::find_named(find_task_kind(kind)->parameters, key);
    task[key] = flag_value(declared, flag, given[flag]);
  }
  if (!given.has(source))
    return;
  task["shell"] = one_word(given, source);
  work["evolve"].uses("evaluate", "trials");
  work.add("trials", "tasks", each_rank).set("task", located(task, source));
}

}  // namespace

std::vector<flag> evolve_flags() {
  using enum flag::form;
  return {
      {{"--command"},
       valued,
       "TEXT",
       "The objective as a shell command with {NAME}, and perhaps {evaluation} and {seed}; its "
       "last line is the score"},
      {{"--worker"},
       valued,
       "TEXT",
       "The objective as a program that stays, and answers a line of JSON for each trial"},
      {{"--timeout"}, valued, "SECONDS", "The time that one attempt at the command may take"},
      {{"--retries"}, valued, "N", "Further attempts at a command that fails (default 0)"},
      {{"--gpus"}, valued, "N", "GPUs that each trial gets to itself, or a fraction of one"},
      {{"--shell"}, valued, "PATH", "The shell that runs the command; by default /bin/sh"},
      {{"--dim"}, valued, "N", "A number of real parameters, named x0, x1 and so on"},
      {{"--bounds"}, valued, "LO:HI", "The range of those parameters"},
      {{"--param"},
       valued,
       "SPEC",
       "NAME=real|log|int|logint:LO:HI, NAME=real|int:LO:HI:STEP or NAME=choice:A,B; may be "
       "repeated"},
      {{"--start"}, valued, "A,B", "A point to evaluate first, or NAME=A,NAME=B; may be repeated"},
      {{"--seed"}, valued, "S", "The seed of the search (default 0)"},
  };
}

job evolve_job(const arguments& given) {
  if (std::ranges::count_if(words{"--expr", "--command", "--worker"},
                            [&](const std::string& name) { return given.has(name); }) != 1) {
    throw input_error{
        "troupe evolve needs one objective: --expr TEXT, --command TEXT or --worker TEXT"};
  }
  if (std::ranges::none_of(words{"--dim", "--bounds", "--param", "--set"},
                           [&](const std::string& name) { return given.has(name); })) {
    throw input_error{
        "troupe evolve needs parameters: --dim N --bounds=LO:HI, or --param NAME=real:LO:HI"};
  }
  job work;
  if (given.has("--seed")) {
    const parameter seed{.name = "seed", .holds = parameter::type::integer};
    jobs::apply_table(work.options, {{"seed", flag_value(seed, "--seed", given["--seed"])}});
  }
  set_space(given, work.add("evolve", "evolve"));
  add_trials(given, work);
  return work;
}

}  // namespace troupe::apps
