#include "actors/farm/actors/attempt_task.hpp"

#include <chrono>

#include <caf/scoped_actor.hpp>

#include "actors/tasks/actors/command_variables.hpp"
#include "actors/tasks/stealing/running.hpp"

namespace troupe::farm {

namespace {

attempt_result run_attempt(task_context& context, const attempt& wanted) {
  using seconds = std::chrono::duration<double>;
  const std::uint32_t number = wanted.earlier + context.attempt();
  attempt_result result{{.rank = context.rank(), .number = number}, std::nullopt};
  if (stealing::is_given_up(context)) {
    result.ran = {{outcome::cause::given_up, process::most_lost_attempts}, {}};
    return result;
  }
  const auto ask = [&](auto what, auto... rest) {
    bool granted = false;
    const caf::scoped_actor self{context.host().system()};
    self->request(wanted.farm, caf::infinite, what, wanted.position, number, std::move(rest)...)
        .receive([&](bool answer) { granted = answer; },
                 [](const caf::error& problem) {
                   throw error{"a command lost its farm: " + troupe::describe(problem)};
                 });
    return granted;
  };
  if (wanted.asks_first && !ask(starting_atom::value))
    return result;
  const stealing::command_variables variables{wanted.position + 1, wanted.earlier};
  result.facts.start = seconds{std::chrono::system_clock::now().time_since_epoch()}.count();
  const auto start = std::chrono::steady_clock::now();
  result.ran =
      process::run_process({.run = wanted.run,
                            .shell = wanted.shell,
                            .timeout = wanted.timeout,
                            .cancelled = [&] { return context.cancelled().load(); },
                            .overflow =
                                [&](process::output_piece piece) {
                                  ask(output_atom::value, std::move(piece[0]), std::move(piece[1]));
                                },
                            .variables = variables.all()});
  result.facts.seconds = seconds{std::chrono::steady_clock::now() - start}.count();
  // The journal must not take a command that the job ended for one that failed.
  if (context.cancelled())
    throw error{"the job was cancelled"};
  return result;
}

}  // namespace

const task_type<attempt_result(attempt)>& attempt_task() {
  static const task_type<attempt_result(attempt)> type{"farm.command", run_attempt};
  return type;
}

}  // namespace troupe::farm
