#include "actors/tasks/process/attempt.hpp"

#include <cmath>
#include <cstring>
#include <system_error>

#include <fmt/format.h>

#include "actors/job/spec/parameters.hpp"
#include "base/core/messages.hpp"

namespace troupe::process {

std::vector<parameter> attempt_parameters() {
  using enum parameter::type;
  return {{.name = "timeout",
           .holds = real,
           .help = "Seconds that one attempt may take",
           .least = 1e-3,
           .most = 1e9},
          {.name = "retries",
           .holds = integer,
           .help = "Further attempts at a command that fails",
           .fallback = 0,
           .least = 0,
           .most = 1e6},
          {.name = "cores",
           .holds = integer,
           .help = "Cores that each command occupies",
           .fallback = 1,
           .least = 1,
           .most = 4096,
           .free_on_resume = true},
          {.name = "gpus",
           .holds = real,
           .help = "GPUs that each command gets to itself, or a fraction of one",
           .least = 0,
           .most = 4096,
           .free_on_resume = true},
          {.name = "shell_path",
           .holds = program,
           .help = "The shell that runs the commands, such as bash; by default /bin/sh",
           .flags = {"--shell"},
           .free_on_resume = true}};
}

std::string shell_of(const settings& given) {
  std::string shell = jobs::text_or_empty(given, "shell_path");
  if (given.has("shell_path") && (shell.empty() || shell.find('\0') != std::string::npos))
    given.refuse("shell_path", "needs the name or the path of a shell");
  return shell;
}

bool is_gpu_amount(double gpus) {
  return gpus == 0 || (gpus >= 0.001 && gpus < 1) || (gpus >= 1 && gpus == std::floor(gpus));
}

double gpus_of(const settings& given) {
  const double gpus = given.has("gpus") ? given.get<double>("gpus") : 0;
  if (!is_gpu_amount(gpus))
    given.refuse("gpus", "'gpus' must be a whole number, or a fraction from 0.001 to 1");
  return gpus;
}

void check_text(std::string_view run, const place& where) {
  if (run.find_first_not_of(" \t\r\n") == run.npos)
    throw input_error{where, "the command is empty"};
  if (run.find('\0') != run.npos)
    throw input_error{where, "a command cannot hold a NUL byte"};
  if (run.size() > longest_command)
    base::refuse(where, "the command is longer than {} bytes; put it in a script", longest_command);
}

std::string describe(const outcome& ended) {
  switch (ended.why) {
    case outcome::cause::exited:
      return fmt::format("exit status {}", ended.code);
    case outcome::cause::signalled:
      return fmt::format("signal {} ({})", ended.code, strsignal(ended.code));
    case outcome::cause::timed_out:
      return "timed out";
    case outcome::cause::not_started:
      return fmt::format("could not start ({})", std::generic_category().message(ended.code));
    default:
      return fmt::format("given up, since its rank died {} times while it ran", ended.code);
  }
}

}  // namespace troupe::process
