#include <filesystem>
#include <tuple>

#include <fmt/format.h>

#include <troupe/job.hpp>

#include "actors/job/spec/options.hpp"
#include "actors/job/spec/parameters.hpp"
#include "actors/job/spec/registry.hpp"
#include "actors/job/spec/toml_text.hpp"
#include "base/core/messages.hpp"
#include "base/files/file.hpp"

namespace troupe {

namespace fs = std::filesystem;

namespace {

constexpr std::size_t largest_file = std::size_t{1} << 20;

std::string read_text(const std::string& path) {
  std::string text = base::read_string(base::open_for_reading(path).get(), largest_file + 1, path);
  if (text.size() > largest_file)
    throw input_error{{path}, "is over 1 MiB, which is too large for a job file"};
  return text;
}

const value::table& table_in(const value& given, const std::string& name) {
  jobs::check_value({.name = name, .holds = parameter::type::table}, given);
  return std::get<value::table>(given.data);
}

/// A path in a job file as seen from the working folder.
std::string rebased(const std::string& path, const std::string& job_file) {
  if (path == "-" || path.empty())
    return path;
  const fs::path joined = fs::path{job_file}.parent_path() / path;
  // Dropping `folder/..` reads better, but leads elsewhere if the folder is a link.
  const fs::path tidy = joined.lexically_normal();
  std::error_code problem;
  const auto real = [&](const fs::path& of) { return fs::weakly_canonical("." / of, problem); };
  return tidy != "-" && real(tidy) == real(joined) && !problem ? tidy : joined;
}

/// Rebases the paths that the file gave, but not those of overrides.
void rebase(value& paths, const std::string& job_file) {
  if (auto* items = std::get_if<value::list>(&paths.data)) {
    for (value& item : *items)
      rebase(item, job_file);
  } else if (auto* path = std::get_if<std::string>(&paths.data);
             path != nullptr && paths.where.line != 0) {
    *path = rebased(*path, job_file);
  }
}

/// A program keeps a slash, without which it would be looked up in PATH.
void rebase_program(value& words, const std::string& job_file) {
  auto* items = std::get_if<value::list>(&words.data);
  value& first = items != nullptr && !items->empty() ? items->front() : words;
  auto* path = std::get_if<std::string>(&first.data);
  if (path == nullptr || path->find('/') == std::string::npos)
    return;
  rebase(first, job_file);
  if (path->find('/') == std::string::npos)
    path->insert(0, "./");
}

void rebase_keys(value::table& keys, const std::vector<parameter>& parameters,
                 const std::string& job_file) {
  for (auto& [name, given] : keys) {
    const parameter* declared = jobs::find_named(parameters, name);
    if (declared == nullptr)
      continue;
    if (jobs::is_path(*declared)) {
      rebase(given, job_file);
    } else if (declared->holds == parameter::type::program) {
      rebase_program(given, job_file);
    } else if (declared->holds == parameter::type::task) {
      if (const task_kind* task = jobs::task_kind_of(given))
        rebase_keys(std::get<value::table>(given.data), task->parameters, job_file);
    }
  }
}

void read_actors(job& into, const value::table& tables) {
  for (const auto& [name, keys] : tables) {
    if (!std::holds_alternative<value::table>(keys.data))
      base::refuse(keys.where, "key {} belongs in an [actors.NAME] table", base::quote(name));
    into.actors.push_back({name, keys.as<value::table>(), keys.where});
  }
  std::ranges::sort(into.actors, {}, [](const actor_spec& actor) {
    return std::tuple{actor.where.line, actor.where.column};
  });
}

[[noreturn]] void refuse_top_level(const std::string& key, const value& given) {
  const auto* keys = std::get_if<value::table>(&given.data);
  if (keys == nullptr) {
    base::refuse(given.where, "key {} belongs under [job], [runtime] or [actors.NAME]",
                 base::quote(key));
  }
  const std::string hint = keys->contains("kind")
                               ? fmt::format("; did you mean 'actors.{}'?", jobs::toml_key(key))
                               : base::suggest(key, {"job", "runtime", "actors"});
  base::refuse(given.where, "unknown table {}{}", base::quote(key), hint);
}

void write_key(std::string& text, const std::string& key, const value& setting) {
  const auto* fields = std::get_if<value::table>(&setting.data);
  if (fields == nullptr || fields->empty()) {
    text += fmt::format("{} = {}\n", jobs::toml_key(key), jobs::toml_value(setting));
    return;
  }
  for (const auto* field : jobs::in_written_order(*fields)) {
    text += fmt::format("{}.{} = {}\n", jobs::toml_key(key), jobs::toml_key(field->first),
                        jobs::toml_value(field->second));
  }
}

void write_table(std::string& text, const std::string& name, value::table keys) {
  if (keys.empty())
    return;
  text += fmt::format("{}[{}]\n", text.empty() ? "" : "\n", name);
  for (const std::string_view first : jobs::wiring_keys) {
    if (const auto entry = keys.extract(std::string{first}))
      write_key(text, entry.key(), entry.mapped());
  }
  for (const auto& [key, setting] : keys)
    write_key(text, key, setting);
}

}  // namespace

job job::read(const std::string& path, const std::vector<std::string>& overrides) {
  job result;
  place plugins_at;
  // A pipe such as /dev/stdin has no folder of its own, so its paths start at the working folder.
  std::error_code ignored;
  const std::string anchor =
      fs::is_regular_file(path, ignored) && !path.starts_with("/dev/fd/") && path != "/dev/stdin"
          ? path
          : "";
  for (const auto& [key, given] : jobs::parse_toml(read_text(path), path)) {
    if (key == "job") {
      value::table keys = table_in(given, key);
      if (keys.contains("plugins"))
        plugins_at = keys["plugins"].where;
      rebase_keys(keys, jobs::job_parameters(), anchor);
      jobs::apply_table(result.options, keys);
    } else if (key == "runtime") {
      jobs::apply_table(result.runtime_settings, table_in(given, key));
    } else if (key == "actors") {
      read_actors(result, table_in(given, key));
    } else {
      refuse_top_level(key, given);
    }
  }
  jobs::apply_overrides(result, overrides, plugins_at);
  if (result.actors.empty())
    throw input_error{{path, 1, 1}, "the job has no actors; add an [actors.NAME] table"};
  for (actor_spec& actor : result.actors)
    rebase_keys(actor.keys, jobs::kind_of(actor).parameters, anchor);
  return result;
}

std::string job::to_toml() const {
  std::string text;
  write_table(text, "job", jobs::to_table(options));
  write_table(text, "runtime", jobs::to_table(runtime_settings));
  for (const actor_spec& actor : actors)
    write_table(text, "actors." + jobs::toml_key(actor.name), actor.keys);
  return text;
}

}  // namespace troupe
