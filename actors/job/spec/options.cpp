#include "actors/job/spec/options.hpp"

#include "actors/job/spec/parameters.hpp"
#include "actors/job/spec/toml_text.hpp"

namespace troupe::jobs {

namespace {

using seconds = runtime_options::seconds;

constexpr double mebibyte = 1 << 20;

/// A key, bound to the field that it sets.
struct option {
  parameter declared;
  std::function<void(const value&)> set;
  value current;
};

template <class T>
option bound(parameter declared, T& field) {
  option made{std::move(declared), [&field](const value& given) { field = given.as<T>(); }, {}};
  if constexpr (std::same_as<T, std::vector<std::string>>)
    made.current = value::list(field.begin(), field.end());
  else if constexpr (std::same_as<T, std::uint64_t>)
    made.current = std::min<T>(field, INT64_MAX);
  else
    made.current = field;
  return made;
}

option duration(const char* name, auto& field, double least = 0.001) {
  constexpr double year = 365 * 24 * 3600;
  return {{.name = name, .holds = parameter::type::real, .least = least, .most = year},
          [&field](const value& given) { field = seconds{given.as<double>()}; },
          std::optional<seconds>{field}.value_or(seconds{-1}).count()};
}

std::vector<option> options_of(job_options& all) {
  using enum parameter::type;
  std::vector<option> found{
      bound({.name = "seed", .holds = integer, .least = 0}, all.seed),
      bound({.name = "plugins", .holds = input_path, .list = true}, all.plugins),
      bound({"quiet", boolean}, all.quiet),
      bound({"checkpoint", output_path}, all.checkpoint),
      duration("checkpoint_every", all.checkpoint_every),
      bound({"trace", output_path}, all.trace),
      bound({"report", output_path}, all.report),
      bound({"resume", boolean}, all.resume),
      duration("time_limit", all.time_limit)};
  // TOML's integers end at 2^63, so the upper half of the seeds is written as text.
  if (!std::in_range<std::int64_t>(all.seed))
    found.front().current = std::to_string(all.seed);
  return found;
}

std::vector<option> options_of(runtime_options& all) {
  using enum parameter::type;
  return {bound({.name = "threads", .holds = integer, .least = 0, .most = 4096}, all.threads),
          {{.name = "mailbox_limit", .holds = real, .least = 0.001, .most = 1 << 20},
           [&all](const value& given) {
             all.mailbox_limit = static_cast<std::size_t>(given.as<double>() * mebibyte);
           },
           static_cast<double>(all.mailbox_limit) / mebibyte},
          duration("slow_handler", all.slow_handler),
          duration("drain_timeout", all.drain_timeout),
          duration("stall_timeout", all.stall_timeout, 0.1),
          bound({.name = "max_throughput", .holds = integer, .least = 1}, all.max_throughput),
          bound({"fail_on_unhandled", boolean}, all.fail_on_unhandled),
          bound({.name = "survive", .holds = integer, .least = 0, .most = 1e6}, all.survive)};
}

std::vector<parameter> declarations(const std::vector<option>& options) {
  std::vector<parameter> declared(options.size());
  std::ranges::transform(options, declared.begin(), &option::declared);
  return declared;
}

void set_all(const std::vector<option>& options, const value::table& given, const char* owner) {
  const settings chosen = check_parameters(declarations(options), given, owner, {});
  for (const option& each : options) {
    if (chosen.given(each.declared.name))
      each.set(chosen.at(each.declared.name));
  }
}

template <class Options>
value::table changed_keys(Options chosen) {
  Options usual;
  const std::vector<option> defaults = options_of(usual);
  value::table keys;
  for (std::size_t at = 0; const option& each : options_of(chosen)) {
    if (toml_value(each.current) != toml_value(defaults[at++].current))
      keys[each.declared.name] = each.current;
  }
  return keys;
}

}  // namespace

std::vector<parameter> job_parameters() {
  job_options unused;
  return declarations(options_of(unused));
}

void apply_table(job_options& options, value::table given) {
  const auto* digits =
      given.contains("seed") ? std::get_if<std::string>(&given["seed"].data) : nullptr;
  if (const auto seed = digits ? base::parse_number<std::uint64_t>(*digits) : std::nullopt) {
    options.seed = *seed;
    given.erase("seed");
  }
  set_all(options_of(options), given, "[job]");
}

void apply_table(runtime_options& options, const value::table& given) {
  set_all(options_of(options), given, "[runtime]");
}

value::table to_table(const job_options& options) {
  return changed_keys(options);
}

value::table to_table(const runtime_options& options) {
  return changed_keys(options);
}

}  // namespace troupe::jobs
