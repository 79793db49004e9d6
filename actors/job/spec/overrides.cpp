
#include <span>

#include "actors/job/spec/options.hpp"
#include "actors/job/spec/parameters.hpp"
#include "actors/job/spec/registry.hpp"
#include "actors/job/spec/toml_text.hpp"
#include "base/core/messages.hpp"

namespace troupe::jobs {

namespace {

struct assignment {
  std::vector<std::string> key;  ///< In full, from `job`, `runtime` or `actors`.
  std::string word;              ///< The value as it was typed.
  place where;

  /// Whether the value is in quotes or brackets, and so cannot be meant as it stands.
  [[nodiscard]] bool delimited() const { return word.find_first_of("\"'[{") == 0; }

  /// The word is TOML if it can be, unless the setting is known to take text.
  [[nodiscard]] value parsed(bool wants_text) const {
    if (delimited())
      return parse_toml_value(word, where);
    value result{word};
    result.where = where;
    if (wants_text || word.find('#') != std::string::npos)
      return result;
    try {
      return parse_toml_value(word, where);
    } catch (const input_error&) {
      return result;
    }
  }
};

assignment split(const std::string& text) {
  const std::size_t sign = text.find('=');
  if (sign == std::string::npos || sign == 0)
    throw input_error{{"--set"}, "expected KEY=VALUE, not " + base::quote(text)};
  const place where{"--set " + text.substr(0, sign)};
  assignment result{parse_toml_key(text.substr(0, sign), where), text.substr(sign + 1), where};
  const std::string& first = result.key.front();
  if (first != "job" && first != "runtime" && first != "actors")
    result.key.insert(result.key.begin(), "actors");
  if (result.key.size() < (result.key.front() == "actors" ? 3U : 2U))
    throw input_error{where, "the key must be ACTOR.KEY, job.KEY or runtime.KEY"};
  return result;
}

void assign(value::table& into, std::span<const std::string> key, const value& setting) {
  if (key.size() == 1) {
    into[key.front()] = setting;
    return;
  }
  value& inner = into.try_emplace(key.front(), value::table{}).first->second;
  locate(inner, setting.where);
  auto* fields = std::get_if<value::table>(&inner.data);
  if (fields == nullptr)
    base::refuse(setting.where, "{} is {}, not a table", base::quote(key.front()), describe(inner));
  assign(*fields, key.subspan(1), setting);
}

actor_spec& actor_named_by(const assignment& each, job& target) {
  const std::string& name = each.key[1];
  if (actor_spec* found = find_named(target.actors, name))
    return *found;
  if (each.key[2] == "kind")
    return target.actors.emplace_back(actor_spec{.name = name, .where = each.where});
  std::vector<std::string> valid = names_of(target.actors);
  valid.insert(valid.end(), {"job", "runtime"});
  base::refuse(each.where, "unknown actor {}{}", base::quote(name), base::suggest(name, valid));
}

bool wants_text(const actor_spec& actor, const std::vector<std::string>& key) {
  const parameter* declared = find_named(kind_of(actor).parameters, key[2]);
  if (declared == nullptr)
    return key[2] != "on";
  if (declared->holds == parameter::type::task && key.size() > 3 && actor.keys.contains(key[2])) {
    if (const task_kind* task = task_kind_of(actor.keys.at(key[2])))
      declared = find_named(task->parameters, key[3]);
  }
  return declared != nullptr && is_text(*declared);
}

}  // namespace

void apply_overrides(job& target, const std::vector<std::string>& overrides, place plugins_at) {
  // Plug-ins and kinds go first, because they say which parameters take text.
  std::vector<assignment> later;
  for (const std::string& text : overrides) {
    const assignment each = split(text);
    if (each.key[0] == "actors") {
      if (each.key[2] == "kind")
        assign(actor_named_by(each, target).keys, std::span{each.key}.subspan(2),
               each.parsed(true));
      else
        later.push_back(each);
      continue;
    }
    const std::vector<parameter> declared = job_parameters();
    const parameter* const option = find_named(declared, each.key[1]);
    value::table keys;
    assign(keys, std::span{each.key}.subspan(1),
           each.parsed(option != nullptr && is_path(*option)));
    if (each.key[0] == "job")
      apply_table(target.options, keys);
    else
      apply_table(target.runtime_settings, keys);
    if (each.key[1] == "plugins")
      plugins_at = each.where;
  }
  for (const std::string& plugin : target.options.plugins)
    load_plugin(plugin, plugins_at);
  for (const assignment& each : later) {
    actor_spec& actor = actor_named_by(each, target);
    assign(actor.keys, std::span{each.key}.subspan(2), each.parsed(wants_text(actor, each.key)));
  }
}

}  // namespace troupe::jobs
