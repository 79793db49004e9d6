#include "apps/troupe/commands/commands.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <troupe/evolve.hpp>
#include <troupe/farm.hpp>
#include <troupe/learning.hpp>
#include <troupe/sorting.hpp>

#include "actors/job/spec/options.hpp"
#include "actors/job/spec/parameters.hpp"
#include "actors/job/spec/registry.hpp"
#include "apps/troupe/commands/evolve_flags.hpp"
#include "apps/troupe/commands/flags.hpp"
#include "apps/troupe/commands/reference.hpp"
#include "base/core/messages.hpp"
#include "cluster/launch/launch_variables.hpp"

namespace troupe::apps {

namespace {

using enum flag::form;
using flags = std::vector<flag>;

flags operator+(flags first, const flags& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// What all jobs share

flag override_flag() {
  return {{"--set"},
          valued,
          "KEY=VALUE",
          "Change a key of the job, such as runtime.threads or ACTOR.on; may be repeated"};
}

flags job_flags() {
  return {
      override_flag(),
      {{"--print-job"}, bare, "", "Print the job as a job file instead of running it"},
      {{"--json"}, bare, "", "Print the results as one JSON object on the last line"},
      {{"--quiet"}, bare, "", "Leave out progress"},
      {{"--threads"}, valued, "N", "Threads on each rank; by default, its share of the cores"},
      {.names = {"--device"},
       .placeholder = "D",
       .help = "auto, cpu or cuda, for every actor that has a GPU path",
       .choices = {"auto", "cpu", "cuda"}},
      {{"--time-limit"}, valued, "SECONDS", "Stop after this long, with a checkpoint if possible"},
      {{"--survive"},
       valued,
       "N",
       "Go on if up to N ranks other than rank 0 die; needs Open MPI 5"},
      {{"--trace"}, valued, "FILE", "Write a timeline of all ranks, which Perfetto opens"},
      {{"--report"}, valued, "FILE", "Write a page of HTML about the run"},
  };
}

flags checkpoint_flags() {
  return {
      {{"--checkpoint"}, valued, "DIR", "Save the job's state in this folder from time to time"},
      {{"--checkpoint-every"}, valued, "SECONDS", "The time between checkpoints (default 60)"},
      {{"--resume"}, bare, "", "Go on from the checkpoint, if there is one"},
  };
}

void apply_job_options(const arguments& given, job& work) {
  for (const parameter& declared : jobs::job_parameters()) {
    std::string name = "--" + declared.name;
    std::ranges::replace(name, '_', '-');
    if ((jobs::is_path(declared) || declared.holds == parameter::type::real) && given.has(name))
      jobs::apply_table(work.options, {{declared.name, flag_value(declared, name, given[name])}});
  }
  work.options.quiet |= given.has("--quiet");
  // A farm can also resume from its journal alone.
  if (work.options.checkpoint.empty() && std::ranges::any_of(work.actors, is_farm))
    return;
  for (const char* name : {"--resume", "--resume-failed"}) {
    if (given.has(name))
      work.options.resume |=
          flag_value({"resume", parameter::type::boolean}, name, given[name]).as<bool>();
  }
}

/// A job without any GPU path gets the device on all its actors, so that `cuda` is refused.
void set_device(job& work, const value& device) {
  const auto has_gpu_path = [](const actor_spec& actor) { return jobs::kind_of(actor).gpu; };
  const bool any = std::ranges::any_of(work.actors, has_gpu_path);
  for (actor_spec& actor : work.actors) {
    if (!any || has_gpu_path(actor))
      actor.set("device", device);
  }
}

void apply_runtime_options(const arguments& given, job& work) {
  for (const std::string name : {"threads", "survive"}) {
    const parameter declared{.name = name, .holds = parameter::type::integer};
    if (const std::string spelled = "--" + name; given.has(spelled))
      jobs::apply_table(work.runtime_settings,
                        {{name, flag_value(declared, spelled, given[spelled])}});
  }
}

request to_run(request wanted, const arguments& given) {
  apply_runtime_options(given, wanted.work);
  if (given.has("--device"))
    set_device(wanted.work, flag_value({.name = "device"}, "--device", given["--device"]));
  apply_job_options(given, wanted.work);
  wanted.json = given.has("--json");
  const bool print = given.has("--print-job");
  if (print && wanted.json)
    throw input_error{{"--json"}, "there are no results, because --print-job runs nothing"};
  wanted.what = print ? request::action::show_job : request::action::run;
  return wanted;
}

request to_run(job work, const arguments& given) {
  jobs::apply_overrides(work, given["--set"]);
  return to_run(request{.work = std::move(work)}, given);
}

// Flags that come from the parameters of kinds

flags declare(const std::vector<parameter_flag>& sources) {
  flags declared;
  for (const parameter_flag& source : sources) {
    const parameter& each = *source.declared;
    const bool is_operand = !looks_like_flag(source.names.front());
    const flag::form shape = each.holds == parameter::type::boolean ? boolean : valued;
    declared.push_back({source.names, is_operand ? operand : shape, placeholder(each),
                        explain(each, each.list ? "may be repeated" : ""),
                        fmt::format("Parameters of the {}", source.actors.front()), "",
                        each.choices});
  }
  return declared;
}

void apply(const std::string& name, const std::vector<parameter_flag>& sources,
           const arguments& given, job& work) {
  for (const parameter_flag& source : sources) {
    const parameter& declared = *source.declared;
    const std::string& spelled = source.names.front();
    if (given.has(spelled)) {
      for (const std::string& actor : source.actors)
        work[actor].set(declared.name, flag_value(declared, spelled, given[spelled]));
    } else if (declared.required) {
      base::refuse({}, "troupe {} needs {} {}: {}", name, spelled, placeholder(declared),
                   declared.help);
    }
  }
}

command learning_command(const std::string& name, const std::string& help) {
  const std::vector<parameter_flag> sources = flags_of(learning_job());
  const flag data{{"DATA"}, operands, "", "The same as -d DATA; there may be several", "", "-d"};
  const auto interpret = [name, sources](arguments given) {
    if (name == "predict") {
      if (!given.has("-i"))
        throw input_error{"troupe predict needs a model: -i MODEL"};
      given.by_flag["-t"].emplace_back("true");
    }
    job work = learning_job();
    apply(name, sources, given, work);
    return to_run(std::move(work), given);
  };
  return {name, help, flags{data} + job_flags() + checkpoint_flags() + declare(sources), interpret,
          true};
}

command farm_command() {
  const std::vector<parameter_flag> sources = flags_of(farm_job()["farm"], "commands", "COMMANDS");
  const auto interpret = [sources](const arguments& given) {
    if (std::ranges::none_of(
            words{"COMMANDS", "--template", "--param", "--range", "--rows", "--set"},
            [&](const std::string& name) { return given.has(name); })) {
      throw input_error{
          "troupe farm needs a file of commands, - for standard input, or --template and --param"};
    }
    job work = farm_job();
    apply("farm", sources, given, work);
    return to_run(std::move(work), given);
  };
  flags saving = checkpoint_flags();
  // The farm has a parameter of this name.
  std::erase_if(saving, [](const flag& each) { return each.names.front() == "--resume"; });
  return {"farm", "Run shell commands across all ranks", job_flags() + saving + declare(sources),
          interpret};
}

/// A job of one actor, which has the name of its kind and of the command.
command ordering_command(const std::string& name, const std::string& help) {
  job alone;
  const std::vector<parameter_flag> sources = flags_of(alone.add(name, name), "input", "IN");
  const auto interpret = [name, sources, alone](const arguments& given) {
    if (!given.has("IN"))
      base::refuse({}, "troupe {0} needs a file: troupe {0} IN -o OUT", name);
    job work = alone;
    apply(name, sources, given, work);
    return to_run(std::move(work), given);
  };
  return {name, help, job_flags() + declare(sources), interpret};
}

command evolve_command() {
  std::vector<parameter_flag> sources = flags_of(job{}.add("evolve", "evolve"), "", "");
  std::erase_if(sources, [](const parameter_flag& source) {
    return source.declared->name == "dim" || source.declared->name == "bounds";
  });
  const flags special = evolve_flags();
  flags own = declare(sources);
  own.insert(own.begin() + 1, special.begin(), special.end());  // After --expr.
  for (flag& each : own)
    each.group = "Parameters of the search";
  const auto interpret = [sources](const arguments& given) {
    job work = evolve_job(given);
    apply("evolve", sources, given, work);
    return to_run(std::move(work), given);
  };
  return {"evolve", "Search for the parameters that minimize a formula or a program's result",
          job_flags() + checkpoint_flags() + own, interpret};
}

// Job files

request read_job_file(const std::string& name, const arguments& given) {
  if (!given.has("JOB"))
    base::refuse({}, "troupe {0} needs a job file: troupe {0} JOB.toml", name);
  const std::string& path = given["JOB"].front();
  // Under Hydra, the other ranks have a pipe that never ends, so they must not even begin to read.
  if (const auto launch = cluster::read_launch_variables();
      launch && launch->least_tasks > 1 &&
      (path == "-" || (path == "/dev/stdin" && cluster::launched_by_hydra())))
    throw input_error{"only rank 0 has standard input, so several ranks need the job in a file"};
  return {.work = job::read(path, given["--set"]), .job_file = path};
}

void resume_farms(const arguments& given, job& work) {
  if (given.has("--resume-failed") && std::ranges::none_of(work.actors, is_farm))
    throw input_error{{"--resume-failed"}, "this job has no farm to resume"};
  for (const auto& [name, key] :
       {std::pair{"--resume", "resume"}, {"--resume-failed", "resume_failed"}}) {
    for (actor_spec& actor : work.actors) {
      if (given.has(name) && is_farm(actor))
        actor.set(key, flag_value({key, parameter::type::boolean}, name, given[name]));
    }
  }
}

flag job_operand() {
  return {{"JOB"}, operand, "", "The job file"};
}

command run_command() {
  const flags resuming{
      {{"--resume-failed"}, bare, "", "Resume, and run the farm's failed commands again too"}};
  return {"run", "Run a job file",
          flags{job_operand()} + job_flags() + checkpoint_flags() + resuming,
          [](const arguments& given) {
            request wanted = read_job_file("run", given);
            resume_farms(given, wanted.work);
            return to_run(std::move(wanted), given);
          }};
}

command check_command() {
  return {"check",
          "Find mistakes in a job file without running it",
          {job_operand(),
           override_flag(),
           {{"--graph"}, bare, "", "Print the actors and their wiring for Graphviz"}},
          [](const arguments& given) {
            request wanted = read_job_file("check", given);
            wanted.what =
                given.has("--graph") ? request::action::show_graph : request::action::check;
            return wanted;
          }};
}

// Commands without a job

command kinds_command() {
  return {
      "kinds",
      "List the kinds of actors, or describe one",
      {{{"NAME"}, operand, "", "The kind to describe", "", "", kind_and_task_names()},
       {{"--plugin"}, valued, "FILE", "Load more kinds from a shared library; may be repeated"}},
      [](const arguments& given) {
        for (const std::string& plugin : given["--plugin"])
          jobs::load_plugin(plugin, {"--plugin"});
        return request{.text =
                           given.has("NAME") ? describe_kind(given["NAME"].front()) : list_kinds()};
      }};
}

command doctor_command() {
  return {"doctor",
          "Show the MPI and each rank's cores, GPU and folder, and test the GPUs and the network",
          {{{"--json"}, bare, "", "Print the findings as one JSON object"},
           {{"--threads"}, valued, "N", "Threads on each rank, as for a job"}},
          [](const arguments& given) {
            request wanted{.what = request::action::examine, .json = given.has("--json")};
            apply_runtime_options(given, wanted.work);
            return wanted;
          }};
}

}  // namespace

const words& arguments::operator[](const std::string& name) const {
  static const words none;
  const auto found = by_flag.find(name);
  return found != by_flag.end() ? found->second : none;
}

bool is_farm(const actor_spec& actor) {
  return jobs::kind_of(actor).name == "farm";
}

void register_built_in_kinds() {
  register_learning_kinds();
  register_sorting_kinds();
  register_farm_kinds();
  register_evolution_kinds();
}

std::vector<command> all_commands() {
  return {
      run_command(),
      check_command(),
      learning_command("train", "Learn a linear model, with Vowpal Wabbit's flags"),
      learning_command("predict", "Apply a model without changing it"),
      ordering_command("sort", "Sort an array or the rows of a table, stably"),
      ordering_command("topk", "Find the k largest or smallest items of an array or a table"),
      evolve_command(),
      farm_command(),
      kinds_command(),
      doctor_command(),
  };
}

}  // namespace troupe::apps
