#include <fmt/format.h>

#include <troupe/job.hpp>

#include "actors/job/plan/plan.hpp"
#include "actors/job/spec/parameters.hpp"
#include "base/core/messages.hpp"

namespace troupe {

namespace {

/// The actor's `in` or `uses` table, which is created on first use.
value::table& group(actor_spec& actor, const std::string& key) {
  value& held = actor.keys.try_emplace(key, value::table{}).first->second;
  jobs::locate(held, actor.where);
  jobs::check_value({.name = key, .holds = parameter::type::table}, held);
  return std::get<value::table>(held.data);
}

std::string unknown_actor(std::string_view name, const std::vector<std::string>& valid) {
  return fmt::format("unknown actor {}{}", base::quote(name), base::suggest(name, valid));
}

}  // namespace

actor_spec& actor_spec::set(const std::string& key, value setting) {
  jobs::locate(setting, where);
  keys[key] = std::move(setting);
  return *this;
}

actor_spec& actor_spec::in(const std::string& port, const std::string& source) {
  const auto [entry, first] = group(*this, "in").try_emplace(port, source);
  if (!first) {
    value::list sources = jobs::as_list(entry->second);
    sources.emplace_back(source);
    entry->second.data = std::move(sources);
  }
  jobs::locate(entry->second, where);
  return *this;
}

actor_spec& actor_spec::uses(const std::string& call, const std::string& actor) {
  jobs::locate(group(*this, "uses")[call] = actor, where);
  return *this;
}

actor_spec& actor_spec::on(const placement& ranks) {
  if (ranks.how != placement::rule::listed)
    return set("on", ranks.how == each_rank ? "each-rank" : "each-node");
  if (ranks.ranks.size() == 1)
    return set("on", ranks.ranks.front());
  return set("on", value::list(ranks.ranks.begin(), ranks.ranks.end()));
}

const value::table& job_result::operator[](std::string_view actor) const {
  if (const auto found = actors.find(actor); found != actors.end())
    return found->second;
  throw error{unknown_actor(actor, base::keys_of(actors))};
}

actor_spec& job::add(const std::string& name, const std::string& kind_name) {
  if (jobs::find_named(actors, name) != nullptr)
    base::refuse({}, "there is already an actor named {}", base::quote(name));
  actors.push_back({.name = name, .where = {"actor " + base::quote(name)}});
  return actors.back().set("kind", kind_name);
}

actor_spec& job::operator[](std::string_view name) {
  if (actor_spec* found = jobs::find_named(actors, name))
    return *found;
  throw input_error{unknown_actor(name, jobs::names_of(actors))};
}

void job::check() const {
  jobs::make_plan(*this, {});
}

}  // namespace troupe
