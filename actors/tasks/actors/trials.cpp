#include "actors/tasks/actors/trials.hpp"

#include <algorithm>

#include <troupe/job.hpp>
#include <troupe/tasks.hpp>

#include "actors/tasks/actors/program_task.hpp"

namespace troupe {

void tasks::describe(actor_spec& actor) const {
  register_task_kinds();
  actor.set("kind", "tasks");
  actor.attached = objective_;
}

namespace stealing {

std::vector<parameter> trial_parameters() {
  return {{"task", parameter::type::task,
           "How to evaluate a candidate: a task's kind and its parameters"}};
}

void check_trials(const settings& given) {
  if (given.has("task") && given.attached<evaluator>() != nullptr)
    given.refuse("task", "the actor has a function already, so 'task' would have no effect");
}

void check_variables(const settings& given, const std::vector<variable>& variables) {
  if (given.attached<evaluator>() != nullptr)
    return;
  if (!given.has("task")) {
    given.refuse("task",
                 "to evaluate candidates, this actor needs a task, as in task = { kind = "
                 "\"command\", argv = [\"./simulate\", \"{NAME}\"] }");
  }
  const named_task task{given.at("task")};
  if (task.type->check)
    task.type->check(task.parameters, variables);
}

std::optional<evaluator> evaluator_of(const settings& given, const std::atomic<bool>* stop) {
  std::optional<evaluator> found;
  if (const auto* attached = given.attached<evaluator>()) {
    found = *attached;
  } else if (given.has("task")) {
    const named_task task{given.at("task")};
    found = task.type->prepare(task.parameters);
  }
  if (found && (!found->run || found->batch == 0 || found->cores == 0))
    given.refuse("task", "an evaluator needs a function, and a batch and cores of at least 1");
  if (!found || stop == nullptr)
    return found;
  // A batch system may send its signal to the commands too, and the last checkpoint must not keep
  // that as their result. To withhold the answer would block a caller that rests only once it has
  // it.
  found->run = [run = std::move(found->run), stop](std::span<const candidate> candidates,
                                                   const std::atomic<bool>& cancelled) {
    std::vector<evaluation> results = run(candidates, cancelled);
    if (*stop && !cancelled && std::ranges::any_of(results, &evaluation::failed)) {
      std::ranges::for_each(candidates, forget_steps);
      results = run(candidates, cancelled);
    }
    return results;
  };
  return found;
}

}  // namespace stealing

}  // namespace troupe
