#include "actors/job/checkpoint/identity.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <sys/stat.h>

#include <troupe/task_kind.hpp>

#include "actors/job/plan/file_clashes.hpp"
#include "actors/job/spec/parameters.hpp"
#include "actors/job/spec/toml_text.hpp"
#include "base/core/messages.hpp"
#include "base/files/envelope.hpp"
#include "base/files/file.hpp"

namespace troupe::jobs {

namespace {

/// Inputs of this size take too little time to be worth a checkpoint without their checksums.
constexpr std::uint64_t small_input = std::uint64_t{64} << 20;

using texts = std::map<std::string, std::string>;
using words = std::vector<std::string>;

/// Files are compared by their contents, so that a job's folder may move.
void add_setting(texts& settings, const std::string& key, const value& given, const words& paths) {
  if (const auto* table = std::get_if<value::table>(&given.data)) {
    for (const auto& [name, member] : *table)
      add_setting(settings, key + '.' + toml_key(name), member, paths);
  } else if (std::ranges::count(paths, key) == 0) {
    settings[key] = toml_value(given);
  } else {
    const std::size_t count = as_list(given).size();
    settings[key] = count == 1 ? "a file" : fmt::format("{} files", count);
  }
}

void add_parameters(texts& chosen, texts& defaults, const std::string& owner,
                    const std::vector<parameter>& parameters, const settings& given,
                    const words& paths) {
  for (const parameter& declared : parameters) {
    const std::string key = owner + '.' + declared.name;
    if (declared.fallback)
      add_setting(defaults, key, *declared.fallback, paths);
    if (declared.free_on_resume || !given.has(declared.name))
      continue;
    const value& setting = given.at(declared.name);
    if (declared.holds == parameter::type::task) {
      const named_task task{setting};
      chosen[key + ".kind"] = toml_value(task.type->name);
      add_parameters(chosen, defaults, key, task.type->parameters, task.parameters, paths);
    } else if (declared.holds == parameter::type::program && std::ranges::count(paths, key) != 0) {
      value::list arguments = as_list(setting);
      arguments.front() = "a file";
      chosen[key] = toml_value(arguments);
    } else {
      add_setting(chosen, key, setting, paths);
    }
  }
}

void add_wiring(texts& settings, const planned_actor& actor,
                const std::vector<planned_actor>& plan) {
  settings[actor.name + ".kind"] = toml_value(actor.type->name);
  for (std::size_t input = 0; input < actor.inputs.size(); ++input) {
    value::list sources;
    for (const auto& [source, port] : actor.inputs[input])
      sources.emplace_back(plan[source].name + '.' + plan[source].type->outputs[port].name);
    if (!sources.empty())
      settings[actor.name + ".in." + actor.type->inputs[input].name] = toml_value(sources);
  }
  for (std::size_t call = 0; call < actor.uses.size(); ++call) {
    if (const std::optional<std::size_t> server = actor.uses[call])
      settings[actor.name + ".uses." + actor.type->calls[call].name] =
          toml_value(plan[*server].name);
  }
}

input_identity examine(const file_use& use) {
  struct stat status{};
  if (use.path != "-" && stat(use.path.c_str(), &status) != 0)
    throw input_error{base::describe_errno(use.path, "read")};
  if (!S_ISREG(status.st_mode)) {
    base::refuse(use.where,
                 "a job with a checkpoint must be able to read '{}' again, so it must be a file",
                 use.path);
  }
  return {use.path, static_cast<std::uint64_t>(status.st_size),
          status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

std::uint64_t checksum_of(const std::string& path, const std::atomic<bool>& abandoned) {
  const base::descriptor file = base::open_for_reading(path);
  std::uint64_t sum = 0;
  std::vector<std::byte> block(std::size_t{1} << 18);
  for (std::size_t size = block.size(); size == block.size() && !abandoned;) {
    size = base::read_fully(file.get(), block, path);
    sum = base::checksum(std::span{block}.first(size), sum);
  }
  return sum;
}

/// Why the input is not the one that was saved, or nothing.
std::string difference(const input_identity& then, const input_identity& now) {
  if (then.size != now.size)
    return fmt::format("had {} bytes, and '{}' has {}", then.size, now.path, now.size);
  if (then.checksum)
    return then.checksum == now.checksum ? "" : fmt::format("differs from '{}' today", now.path);
  return then.modified == now.modified ? "" : "has been modified";
}

}  // namespace

identifier::identifier(const std::vector<planned_actor>& plan, std::uint64_t seed) {
  words paths;
  for (const auto direction : {parameter::type::input_path, parameter::type::output_path}) {
    for (const file_use& use : uses_of(plan, direction)) {
      paths.push_back(use.key);
      if (direction == parameter::type::input_path && !use.free_on_resume)
        identity_.inputs.push_back(examine(use));
    }
  }
  identity_.settings["job.seed"] = std::to_string(seed);
  for (const planned_actor& actor : plan) {
    add_wiring(identity_.settings, actor, plan);
    add_parameters(identity_.settings, defaults_, actor.name, actor.type->parameters,
                   actor.parameters, paths);
  }
  checksums_ = std::async(std::launch::async, [this, inputs = identity_.inputs] {
    std::vector<std::uint64_t> sums;
    sums.reserve(inputs.size());
    for (const input_identity& input : inputs)
      sums.push_back(checksum_of(input.path, abandoned_));
    return sums;
  });
}

void identifier::await_checksums() {
  if (!checksums_.valid())
    return;
  const std::vector<std::uint64_t> sums = checksums_.get();
  for (std::size_t i = 0; i < sums.size(); ++i)
    identity_.inputs[i].checksum = sums[i];
}

const job_identity& identifier::so_far() {
  std::uint64_t bytes = 0;
  for (const input_identity& input : identity_.inputs)
    bytes += input.size;
  if (bytes <= small_input || (checksums_.valid() && checksums_.wait_for(std::chrono::seconds{}) ==
                                                         std::future_status::ready))
    await_checksums();
  return identity_;
}

void identifier::require_same(const job_identity& saved, const std::string& path) {
  const auto refuse = [&](const std::string& cause) {
    throw input_error{{path}, "cannot resume, because " + cause};
  };
  // A parameter that a later release adds is not in the checkpoint, and stands at its default.
  const auto text_of = [this](const texts& settings, const std::string& key) {
    const texts& source = settings.contains(key) ? settings : defaults_;
    return source.contains(key) ? source.at(key) : "not set";
  };
  for (const texts* side : {&saved.settings, &std::as_const(identity_).settings}) {
    for (const auto& [key, ignored] : *side) {
      const std::string then = text_of(saved.settings, key);
      if (const std::string now = text_of(identity_.settings, key); then != now)
        refuse(fmt::format("{} was {} and is now {}", key, then, now));
    }
  }
  if (saved.inputs.size() != identity_.inputs.size())
    refuse("the job has another number of input files");
  if (!saved.inputs.empty() && saved.inputs.front().checksum)
    await_checksums();
  for (std::size_t i = 0; i < saved.inputs.size(); ++i) {
    if (const std::string cause = difference(saved.inputs[i], identity_.inputs[i]); !cause.empty())
      refuse(fmt::format("the input '{}' {}", saved.inputs[i].path, cause));
  }
}

}  // namespace troupe::jobs
