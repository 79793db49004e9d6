#include "actors/job/spec/registry.hpp"

#include <filesystem>
#include <map>
#include <mutex>
#include <set>

#include <dlfcn.h>
#include <fmt/format.h>

#include "actors/job/spec/parameters.hpp"
#include "base/core/messages.hpp"

namespace troupe {

namespace {

/// What a plug-in's initializers did.
struct plugin_outcome {
  std::size_t kinds = 0;
  std::string refusal;
};

struct registry {
  std::recursive_mutex mutex;  // A plug-in registers its kinds while its loader holds this.
  std::map<std::string, kind, std::less<>> kinds;
  std::map<std::string, task_kind, std::less<>> tasks;
  std::map<void*, plugin_outcome> plugins;
  plugin_outcome* loading = nullptr;
};

/// Never destroyed: at exit, a plug-in's statics may be gone before the kinds that refer to them.
registry& the_registry() {
  static auto* const instance = new registry;
  return *instance;
}

/// Why a kind cannot be registered, or nothing.
std::string objection(const registry& known, const kind& added) {
  if (added.name.empty())
    return "a kind needs a name";
  if (known.kinds.contains(added.name))
    return fmt::format("there is already a kind named '{}'", added.name);
  std::vector<std::string> keys = jobs::names_of(added.parameters);
  keys.insert(keys.end(), jobs::wiring_keys.begin(), jobs::wiring_keys.end());
  for (const auto& names : {keys, jobs::names_of(added.inputs), jobs::names_of(added.outputs),
                            jobs::names_of(added.calls)}) {
    std::set<std::string> seen;
    for (const std::string& name : names) {
      if (!seen.insert(name).second)
        return fmt::format("kind '{}' cannot use the name '{}', which is taken", added.name, name);
    }
  }
  return {};
}

std::string objection(const registry& known, const task_kind& added) {
  if (added.name.empty() || !added.prepare)
    return "a task kind needs a name and a 'prepare' function";
  if (known.tasks.contains(added.name))
    return fmt::format("there is already a task kind named '{}'", added.name);
  std::set<std::string> seen{"kind"};
  for (const parameter& each : added.parameters) {
    if (!seen.insert(each.name).second) {
      return fmt::format("task kind '{}' cannot use the name '{}', which is taken", added.name,
                         each.name);
    }
  }
  return {};
}

template <class Kind>
using shelf = std::map<std::string, Kind, std::less<>> registry::*;

template <class Kind>
void add_to(shelf<Kind> kinds, Kind added) {
  registry& known = the_registry();
  const std::scoped_lock lock{known.mutex};
  if (const std::string refusal = objection(known, added); !refusal.empty()) {
    // An exception that left a static initializer would end the process.
    if (known.loading == nullptr)
      throw error{refusal};
    known.loading->refusal = refusal;
    return;
  }
  if (known.loading != nullptr)
    ++known.loading->kinds;
  const std::string name = added.name;
  (known.*kinds).emplace(name, std::move(added));
}

template <class Kind>
const Kind* find_in(shelf<Kind> kinds, std::string_view name) {
  registry& known = the_registry();
  const std::scoped_lock lock{known.mutex};
  const auto found = (known.*kinds).find(name);
  return found == (known.*kinds).end() ? nullptr : &found->second;
}

template <class Kind>
std::vector<std::string> names_in(shelf<Kind> kinds) {
  registry& known = the_registry();
  const std::scoped_lock lock{known.mutex};
  return base::keys_of(known.*kinds);
}

/// The kind of an actor or a task, from its table. `what` is "kind" or "task kind".
template <class Kind>
const Kind& named_by(shelf<Kind> kinds, const value::table& keys, std::string_view what,
                     std::string_view owner, const place& where) {
  const auto named = keys.find("kind");
  if (named == keys.end()) {
    for (const auto& [key, setting] : keys) {
      if (!base::nearest(key, {"kind"}).empty())
        base::refuse(setting.where, "unknown key {}; did you mean 'kind'?", base::quote(key));
    }
    base::refuse(where, "{} needs a 'kind'{}", owner, base::suggest("", names_in(kinds)));
  }
  jobs::check_value({.name = "kind"}, named->second);
  const auto name = named->second.as<std::string>();
  if (const Kind* found = find_in(kinds, name))
    return *found;
  base::refuse(named->second.where, "unknown {} {}{}", what, base::quote(name),
               base::suggest(name, names_in(kinds)));
}

}  // namespace

void register_kind(kind added) {
  add_to(&registry::kinds, std::move(added));
}

const kind* find_kind(std::string_view name) {
  return find_in(&registry::kinds, name);
}

std::vector<std::string> kind_names() {
  return names_in(&registry::kinds);
}

void register_task_kind(task_kind added) {
  add_to(&registry::tasks, std::move(added));
}

const task_kind* find_task_kind(std::string_view name) {
  return find_in(&registry::tasks, name);
}

std::vector<std::string> task_kind_names() {
  return names_in(&registry::tasks);
}

named_task::named_task(const value& table)
    : type{&named_by(&registry::tasks, table.as<value::table>(), "task kind", "the task",
                     table.where)},
      parameters{jobs::check_parameters(type->parameters, table.as<value::table>(),
                                        fmt::format("task '{}'", type->name), table.where,
                                        {"kind"})} {}

void jobs::load_plugin(const std::string& path, const place& where) {
  const auto refuse = [&](std::string_view cause) {
    base::refuse(where, "cannot load plug-in '{}': {}", path, cause);
  };
  // Given a bare name, dlopen would search the system's folders instead of the working one.
  const std::string file = std::filesystem::current_path() / path;
  registry& known = the_registry();
  const std::scoped_lock lock{known.mutex};
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_NOLOAD);
  if (library == nullptr) {
    plugin_outcome outcome;
    plugin_outcome* const outer = std::exchange(known.loading, &outcome);
    library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    known.loading = outer;
    if (library == nullptr) {
      const std::string_view cause = dlerror();
      refuse(cause.substr(cause.starts_with(file + ": ") ? file.size() + 2 : 0));
    }
    if (outcome.kinds == 0 && outcome.refusal.empty())
      outcome.refusal = "it registers no kind";
    known.plugins[library] = outcome;
  }
  if (const std::string& refusal = known.plugins[library].refusal; !refusal.empty())
    refuse(refusal);
}

const kind& jobs::kind_of(const actor_spec& actor) {
  return named_by(&registry::kinds, actor.keys, "kind", fmt::format("actor '{}'", actor.name),
                  actor.where);
}

const task_kind* jobs::task_kind_of(const value& task) {
  const auto* keys = std::get_if<value::table>(&task.data);
  if (keys == nullptr || !keys->contains("kind"))
    return nullptr;
  const auto* name = std::get_if<std::string>(&keys->at("kind").data);
  return name == nullptr ? nullptr : find_task_kind(*name);
}

}  // namespace troupe
