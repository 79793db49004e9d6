#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <optional>
#include <thread>

#include <fmt/format.h>
#include <unistd.h>

#include <troupe/runtime.hpp>

#include "actors/job/plan/plan.hpp"
#include "actors/job/run/collectives.hpp"
#include "apps/troupe/command_line.hpp"
#include "apps/troupe/doctor.hpp"
#include "apps/troupe/render.hpp"
#include "base/core/messages.hpp"
#include "base/core/resources.hpp"
#include "base/files/file.hpp"
#include "cluster/launch/launch_variables.hpp"
#include "cluster/launch/launcher.hpp"

namespace troupe::apps {

namespace {

using enum request::action;

/// Whether this is rank 0, going by the launcher's variables. For when there is no runtime to ask.
bool launched_first() {
  const std::optional<cluster::launch_facts> launch = cluster::read_launch_variables();
  return !launch || launch->rank == 0;
}

std::atomic<bool> signalled{false};

/// A job with a checkpoint stops in good order. A second Ctrl-C ends it at once.
void stop_on_signals(job_options& options) {
  if (options.checkpoint.empty())
    return;
  options.stop = &signalled;
  for (const int number : {SIGUSR1, SIGTERM, SIGINT}) {
    struct sigaction action{};
    action.sa_handler = [](int) { signalled = true; };
    action.sa_flags = SA_RESTART | (number == SIGINT ? static_cast<int>(SA_RESETHAND) : 0);
    sigaction(number, &action, nullptr);
  }
}

int finish(const failure& cause, bool speaks) {
  if (speaks) {
    const char* prefix = cause.status == exit_status::bad_input ? "" : "troupe: ";
    std::fprintf(stderr, "%s%s\n", prefix, cause.message.c_str());
  }
  return static_cast<int>(cause.status);
}

std::terminate_handler usual_terminate = nullptr;

/// Memory can run out anywhere, also in a destructor or in a library's thread.
void exit_on_shortage() {
  if (std::current_exception() && base::machine_is_at_fault()) {
    std::fputs("troupe: out of memory, or of threads; see the limits in ulimit -a\n", stderr);
    std::_Exit(static_cast<int>(exit_status::failed));
  }
  usual_terminate();
}

/// What a request prints if it runs nothing.
std::string inspect(const runtime& host, const request& wanted) {
  // A job for a cluster can be checked on one rank, so only several ranks are held against it.
  const auto plan =
      jobs::make_plan(wanted.work, host.size() > 1 ? host.node_of_rank() : std::vector<int>{});
  if (wanted.what == show_graph)
    return render_graph(plan);
  if (wanted.what == show_job)
    return wanted.work.to_toml();
  return fmt::format("{}: no mistakes found in {} actor{}\n", wanted.job_file, plan.size(),
                     plan.size() == 1 ? "" : "s");
}

/// The newline that keeps `--json` on a line of its own after a farm's output, if one is needed.
std::string line_break(const job& work, const job_result& result) {
  const bool open = std::ranges::any_of(work.actors, [&](const actor_spec& actor) {
    return is_farm(actor) && result[actor].contains("unterminated_output");
  });
  return open ? "\n" : "";
}

/// A farm runs to its end whatever its commands do, so their failures show only in its report.
void require_no_failed_command(const job& work, const job_result& result) {
  std::size_t failed = 0;
  for (const actor_spec& actor : work.actors)
    failed += is_farm(actor) ? result[actor].at("failed").as<std::size_t>() : 0;
  if (failed > 0)
    base::fail("{} failed", base::counted(failed, "command"));
}

/// Collective. Every rank returns, or every rank throws the same exception.
void serve(runtime& host, const request& wanted, const std::optional<failure>& mistake) {
  host.agree([&] {
    if (mistake)
      mistake->raise();
  });
  jobs::require_one_job(host, fmt::format("{} {} {}", static_cast<int>(wanted.what), wanted.json,
                                          wanted.work.to_toml()));

  std::string output;
  std::optional<job_result> result;
  std::optional<failure> fault;
  if (wanted.what == examine)
    std::tie(output, fault) = examine_ranks(host, wanted.json);
  else if (wanted.what != run)
    host.agree([&] { output = inspect(host, wanted); });
  else if (result = host.run(wanted.work); wanted.json)
    output = line_break(wanted.work, *result) + render_json(wanted.work, *result);
  host.agree([&] {
    if (host.rank() == 0)
      base::write_fully(STDOUT_FILENO, std::as_bytes(std::span{output}), "standard output");
  });
  if (fault)
    fault->raise();
  if (result)
    require_no_failed_command(wanted.work, *result);
}

int run_program(int count, const char* const* arguments) {
  // A mistake waits until the ranks have met, so that it appears once. The job is read before they
  // meet, because it sets up the runtime and its plug-ins register message types.
  request wanted;
  std::optional<failure> mistake;
  try {
    register_built_in_kinds();
    wanted = read_command_line(count, arguments);
    if (wanted.what == show_text) {
      if (launched_first())
        base::write_fully(STDOUT_FILENO, std::as_bytes(std::span{wanted.text}), "standard output");
      return static_cast<int>(exit_status::done);
    }
    stop_on_signals(wanted.work.options);
  } catch (...) {
    mistake = failure::current();
  }

  std::optional<runtime> host;
  int status = static_cast<int>(exit_status::done);
  try {
    serve(host.emplace(wanted.work.runtime_settings), wanted, mistake);
  } catch (...) {
    // mpirun ends all ranks when one fails. The runtime's destructor is collective, so it keeps the
    // others until rank 0 has printed.
    if (!host && !launched_first())
      std::this_thread::sleep_for(std::chrono::seconds{1});
    if (!host)
      return finish(mistake.value_or(failure::current()), launched_first());
    status = finish(failure::current(), host->rank() == 0);
  }
  if (const int rank = host->rank(); host->size() > 1) {
    host.reset();
    const runtime_options& limits = wanted.work.runtime_settings;
    cluster::limit_time_to_exit(rank, limits.stall_timeout + limits.drain_timeout);
  }
  return status;
}

}  // namespace

}  // namespace troupe::apps

int main(int count, char** arguments) {
  // A closed pipe then fails a write, and the job ends on every rank with its files intact.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // Likewise for a file that passes ulimit -f.
  troupe::apps::usual_terminate = std::set_terminate(troupe::apps::exit_on_shortage);
  return troupe::apps::run_program(count, arguments);
}
