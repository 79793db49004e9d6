#include "actors/evolve/trials/trial_search.hpp"

#include <troupe/task_kind.hpp>

#include "actors/evolve/search/settings.hpp"
#include "actors/evolve/trials/warm_start.hpp"

namespace troupe::engines {

namespace {

/// The trials that an actor which serves "evaluate" can run at once.
std::size_t slots_of(const jobs::run_state& run, std::size_t server) {
  const jobs::planned_actor& planned = run.plan[server];
  std::size_t cores = 1;
  if (planned.type->name == "tasks" && planned.parameters.has("task")) {
    const named_task task{planned.parameters.at("task")};
    if (task.parameters.has("cores"))
      cores = std::max<std::size_t>(task.parameters.get<std::size_t>("cores"), 1);
  } else if (const auto* function = planned.parameters.attached<evaluator>()) {
    cores = std::max(function->cores, 1U);
  }
  // A task that wants more cores than a rank has gets the whole rank.
  const std::size_t ranks = std::set(planned.ranks.begin(), planned.ranks.end()).size();
  return std::max<std::size_t>(run.threads.at(server) / cores, ranks);
}

}  // namespace

trial_search::trial_search(problem& spec, search_log& record, jobs::run_state& run,
                           std::size_t actor)
    : problem_{spec}, table_{std::make_shared<trial_table>(spec, !run.options.report.empty())} {
  const jobs::planned_actor& planned = run.plan[actor];
  const settings& given = planned.parameters;
  if (const std::optional<std::size_t> server = planned.uses.front()) {
    slots_ = slots_of(run, *server);
    watches_slots_ = !spec.async && slots_ > 1;
  }
  // The choice goes by the new trials alone, and a study keeps it when it is extended.
  optimizer_options& options = spec.options;
  if (spec.has_history) {
    options.algorithm = spec.async ? search::choose_streaming_algorithm(spec.space, options)
                                   : search::choose_algorithm(spec.space, options);
  }
  if (given.has("warm_start"))
    warnings_ = add_warm_start(given.get<std::string>("warm_start"), spec);
  const bool checkpoints = !run.options.checkpoint.empty();
  if (given.has("study")) {
    const auto path = given.get<std::string>("study");
    study_.open(path, run.plan, actor, options.algorithm);
    std::ranges::move(study_.warnings(), std::back_inserter(warnings_));
    if (const std::size_t count = study_.past.results.size(); count > 0)
      history_line_ = fmt::format("Going on from {} in {}\n", base::counted(count, "trial"), path);
  } else if (checkpoints && spec.needs_trials()) {
    study_.keep_in_memory();
  }
  engine_.emplace(spec, record, study_, *table_, trial_engine::setup{slots_, checkpoints});
  run.exhibit(actor, [table = table_, name = planned.name] { return table->exhibits(name); });
}

void trial_search::watch_slots() {
  const std::size_t width = engine_->widest_batch();
  const std::chrono::duration<double> passed = clock::now() - began_;
  const double use = engine_->busy_seconds() / passed.count() / static_cast<double>(slots_);
  constexpr double patience = 10;
  if (!watches_slots_ || width == 0 || engine_->ended())
    return;
  if (2 * width < slots_ && width < problem_.options.evaluations) {
    warnings_.push_back(fmt::format(
        "generations of {} leave most of the {} slots idle; --async gives each free slot a new "
        "point at once",
        base::counted(width, "trial"), slots_));
  } else if (engine_->is_between_generations() && engine_->busy_seconds() > patience && use < 0.5) {
    warnings_.push_back(fmt::format(
        "the {} slots are busy {:.0f}% of the time, because each generation waits for its slowest "
        "trial; --async gives each free slot a new point at once",
        slots_, 100 * use));
  } else {
    return;
  }
  watches_slots_ = false;
}

std::vector<std::string> trial_search::take_warnings() {
  watch_slots();
  return std::exchange(warnings_, {});
}

value::table trial_search::conclude() {
  study_.sync();
  value::table fields;
  if (problem_.prune)
    fields["pruned"] = engine_->pruned();
  if (problem_.prune || engine_->steps() > 0)
    fields["steps"] = engine_->steps();
  if (problem_.prune && engine_->steps() == 0)
    warnings_.emplace_back(
        "'prune' had no effect, because no trial reported an intermediate score");
  if (!problem_.known.empty())
    fields["known"] = problem_.known.size();
  if (problem_.objectives > 1)
    fields["front_size"] = table_->front_size();
  return fields;
}

}  // namespace troupe::engines
