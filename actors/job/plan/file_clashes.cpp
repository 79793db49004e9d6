#include "actors/job/plan/file_clashes.hpp"

#include <filesystem>

#include <fmt/format.h>

#include <troupe/task_kind.hpp>

#include "actors/job/plan/ordering.hpp"
#include "actors/job/spec/parameters.hpp"
#include "base/core/messages.hpp"

namespace troupe::jobs {

namespace fs = std::filesystem;

namespace {

/// Devices and pipes hold nothing that could be replaced, so any number of uses may share one.
bool same_file(const std::string& a, const std::string& b) {
  if (a == "-" || b == "-")
    return false;
  std::error_code problem;
  if (fs::exists(a, problem))
    return fs::is_regular_file(a, problem) && fs::equivalent(a, b, problem);
  const fs::path first = fs::weakly_canonical(fs::absolute(a), problem);
  return !problem && first == fs::weakly_canonical(fs::absolute(b), problem);
}

[[noreturn]] void refuse_shared(const file_use& use, const file_use& other, std::string_view what) {
  base::refuse(use.where, "{} and {} would both {}", other.role, use.role, what);
}

void add_uses(std::vector<file_use>& found, const planned_actor& actor, const std::string& owner,
              const std::vector<parameter>& parameters, const settings& given,
              parameter::type direction) {
  for (const parameter& declared : parameters) {
    if (!given.has(declared.name))
      continue;
    const std::string key = owner + '.' + declared.name;
    const value& setting = given.at(declared.name);
    value::list paths;
    if (declared.holds == direction) {
      paths = as_list(setting);
    } else if (declared.holds == parameter::type::task) {
      const named_task task{setting};
      add_uses(found, actor, key, task.type->parameters, task.parameters, direction);
    } else if (declared.holds == parameter::type::program &&
               direction == parameter::type::input_path) {
      const value::list words = as_list(setting);
      if (!words.empty() && is_program_path(words.front().as<std::string>()))
        paths = {words.front()};
    }
    for (const value& path : paths) {
      found.push_back({path.as<std::string>(), fmt::format("'{}'", key), path.where, &actor, key,
                       declared.free_on_resume});
    }
  }
}

}  // namespace

std::vector<file_use> uses_of(const std::vector<planned_actor>& plan, parameter::type direction) {
  std::vector<file_use> found;
  for (const planned_actor& actor : plan)
    add_uses(found, actor, actor.name, actor.type->parameters, actor.parameters, direction);
  return found;
}

void refuse_file_clashes(const job& wanted, const std::vector<planned_actor>& plan) {
  std::vector<file_use> outputs = uses_of(plan, parameter::type::output_path);
  for (const auto& [path, role] :
       {std::pair{wanted.options.trace, "the trace"}, {wanted.options.report, "the report"}}) {
    if (path == "-")
      base::refuse({}, "{} needs a file, as standard output is for results", role);
    if (!path.empty())
      outputs.push_back({path, role});
  }
  std::vector<file_use> inputs = uses_of(plan, parameter::type::input_path);
  for (auto use = inputs.begin(); use != inputs.end(); ++use) {
    const auto other = std::ranges::find(inputs.begin(), use, "-", &file_use::path);
    if (use->path == "-" && other != use)
      refuse_shared(*use, *other, "read standard input");
  }
  for (const planned_actor& actor : plan) {
    if (actor.type->other_inputs) {
      for (const value& path : actor.type->other_inputs(actor.parameters))
        inputs.push_back({path.as<std::string>(), fmt::format("an input of '{}'", actor.name),
                          path.where, &actor});
    }
  }
  for (const std::string& plugin : wanted.options.plugins)
    inputs.push_back({plugin, "a plug-in"});
  if (const place& origin = wanted.actors.front().where; origin.line != 0)
    inputs.push_back({origin.file, "the job file"});

  for (auto use = outputs.begin(); use != outputs.end(); ++use) {
    for (auto other = outputs.begin(); other != use; ++other) {
      if (use->path == "-" && other->path == "-")
        refuse_shared(*use, *other, "write standard output");
      if (same_file(use->path, other->path))
        refuse_shared(*use, *other, fmt::format("write '{}'", use->path));
    }
    for (const file_use& input : inputs) {
      // An actor may update its own file, since outputs replace nothing until the job is done.
      const bool own = use->actor != nullptr && input.actor == use->actor;
      const bool handed_on =
          use->actor != nullptr && input.actor != nullptr &&
          starts_after(plan, input.actor - plan.data(), use->actor - plan.data());
      if (!own && !handed_on && same_file(use->path, input.path)) {
        base::refuse(use->where, "{} would overwrite '{}', which is {}", use->role, input.path,
                     input.role);
      }
    }
  }
}

}  // namespace troupe::jobs
