#include "actors/job/spec/options.hpp"

#include <charconv>

#include "actors/job/spec/parameters.hpp"

namespace troupe::jobs {

namespace {

using enum parameter::type;

constexpr double mebibyte = 1 << 20;
constexpr double year = 365 * 24 * 3600;

/// TOML's integers end at 2^63, so the upper half of the seeds is written as text.
std::optional<std::uint64_t> seed_in_text(const value::table& given) {
  const auto found = given.find("seed");
  const auto* digits =
      found == given.end() ? nullptr : std::get_if<std::string>(&found->second.data);
  if (digits == nullptr)
    return std::nullopt;
  std::uint64_t seed = 0;
  const char* const end = digits->data() + digits->size();
  const auto [stop, problem] = std::from_chars(digits->data(), end, seed);
  return problem == std::errc{} && stop == end ? std::optional{seed} : std::nullopt;
}

}  // namespace

void apply_table(job_options& options, const value::table& given) {
  const std::optional<std::uint64_t> long_seed = seed_in_text(given);
  const settings chosen =
      check_parameters({{.name = "seed", .holds = long_seed ? text : integer, .least = 0},
                        {.name = "plugins", .holds = input_path, .list = true},
                        {.name = "quiet", .holds = boolean},
                        {.name = "checkpoint", .holds = output_path},
                        {.name = "checkpoint_every", .holds = real, .least = 0.001, .most = year},
                        {.name = "trace", .holds = output_path},
                        {.name = "report", .holds = output_path},
                        {.name = "resume", .holds = boolean},
                        {.name = "time_limit", .holds = real, .least = 0.001, .most = year}},
                       given, "[job]", {});
  if (chosen.given("seed"))
    options.seed = long_seed ? *long_seed : chosen.get<std::uint64_t>("seed");
  if (chosen.given("plugins"))
    options.plugins = chosen.get<std::vector<std::string>>("plugins");
  if (chosen.given("quiet"))
    options.quiet = chosen.get<bool>("quiet");
  if (chosen.given("checkpoint"))
    options.checkpoint = chosen.get<std::string>("checkpoint");
  if (chosen.given("checkpoint_every"))
    options.checkpoint_every.emplace(chosen.get<double>("checkpoint_every"));
  if (chosen.given("trace"))
    options.trace = chosen.get<std::string>("trace");
  if (chosen.given("report"))
    options.report = chosen.get<std::string>("report");
  if (chosen.given("resume"))
    options.resume = chosen.get<bool>("resume");
  if (chosen.given("time_limit"))
    options.time_limit.emplace(chosen.get<double>("time_limit"));
}

void apply_table(runtime_options& options, const value::table& given) {
  const settings chosen =
      check_parameters({{.name = "threads", .holds = integer, .least = 0, .most = 4096},
                        {.name = "mailbox_limit", .holds = real, .least = 0.001, .most = 1 << 20},
                        {.name = "slow_handler", .holds = real, .least = 0.001, .most = year},
                        {.name = "drain_timeout", .holds = real, .least = 0.001, .most = year},
                        {.name = "stall_timeout", .holds = real, .least = 0.1, .most = year},
                        {.name = "max_throughput", .holds = integer, .least = 1},
                        {.name = "fail_on_unhandled", .holds = boolean}},
                       given, "[runtime]", {});
  if (chosen.given("threads"))
    options.threads = chosen.get<unsigned>("threads");
  if (chosen.given("mailbox_limit"))
    options.mailbox_limit =
        static_cast<std::size_t>(chosen.get<double>("mailbox_limit") * mebibyte);
  if (chosen.given("slow_handler"))
    options.slow_handler = runtime_options::seconds{chosen.get<double>("slow_handler")};
  if (chosen.given("drain_timeout"))
    options.drain_timeout = runtime_options::seconds{chosen.get<double>("drain_timeout")};
  if (chosen.given("stall_timeout"))
    options.stall_timeout = runtime_options::seconds{chosen.get<double>("stall_timeout")};
  if (chosen.given("max_throughput"))
    options.max_throughput = chosen.get<std::size_t>("max_throughput");
  if (chosen.given("fail_on_unhandled"))
    options.fail_on_unhandled = chosen.get<bool>("fail_on_unhandled");
}

value::table to_table(const job_options& options) {
  value::table keys;
  if (!std::in_range<std::int64_t>(options.seed))
    keys["seed"] = std::to_string(options.seed);
  else if (options.seed != 0)
    keys["seed"] = options.seed;
  if (!options.plugins.empty())
    keys["plugins"] = value::list(options.plugins.begin(), options.plugins.end());
  if (options.quiet)
    keys["quiet"] = true;
  if (!options.checkpoint.empty())
    keys["checkpoint"] = options.checkpoint;
  if (options.checkpoint_every)
    keys["checkpoint_every"] = options.checkpoint_every->count();
  if (!options.trace.empty())
    keys["trace"] = options.trace;
  if (!options.report.empty())
    keys["report"] = options.report;
  if (options.resume)
    keys["resume"] = true;
  if (options.time_limit)
    keys["time_limit"] = options.time_limit->count();
  return keys;
}

value::table to_table(const runtime_options& options) {
  const runtime_options usual;
  value::table keys;
  if (options.threads != usual.threads)
    keys["threads"] = options.threads;
  if (options.mailbox_limit != usual.mailbox_limit)
    keys["mailbox_limit"] = static_cast<double>(options.mailbox_limit) / mebibyte;
  if (options.slow_handler != usual.slow_handler)
    keys["slow_handler"] = options.slow_handler.count();
  if (options.drain_timeout != usual.drain_timeout)
    keys["drain_timeout"] = options.drain_timeout.count();
  if (options.stall_timeout != usual.stall_timeout)
    keys["stall_timeout"] = options.stall_timeout.count();
  if (options.max_throughput != usual.max_throughput)
    keys["max_throughput"] = std::min<std::size_t>(options.max_throughput, INT64_MAX);
  if (options.fail_on_unhandled)
    keys["fail_on_unhandled"] = true;
  return keys;
}

}  // namespace troupe::jobs
