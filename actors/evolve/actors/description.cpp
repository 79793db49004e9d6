
#include <troupe/evolve.hpp>

#include "actors/evolve/engines/space_settings.hpp"
#include "base/core/messages.hpp"

namespace troupe {

namespace {

const value& parameter_of(const scored& point, std::string_view name) {
  if (const auto found = point.parameters.find(name); found != point.parameters.end())
    return found->second;
  base::refuse({}, "the search has no parameter {}{}", base::quote(name),
               base::suggest(name, base::keys_of(point.parameters)));
}

}  // namespace

double scored::operator[](std::string_view name) const {
  const troupe::value& held = parameter_of(*this, name);
  if (const auto* word = std::get_if<std::string>(&held.data))
    base::refuse({}, "choice {} of '{}' is a word; read it as text", base::quote(*word), name);
  return held.as<double>();
}

std::string scored::text(std::string_view name) const {
  return engines::text_of(parameter_of(*this, name));
}

void evolve::describe(actor_spec& actor) const {
  register_evolution_kinds();
  const auto set_any = [&](const std::string& key, const auto& optional) {
    if (optional)
      actor.set(key, *optional);
  };
  actor.set("kind", "evolve")
      .set("space", engines::space_setting(space))
      .set("maximize", maximize)
      .set("algorithm", std::string{to_string(algorithm)})
      .set("islands", islands)
      .set("async", async)
      .set("prune", prune)
      .set("objectives", objectives)
      .set("summary", summary);
  if (!evaluate.empty())
    actor.uses("evaluate", evaluate);
  for (const auto& [key, text] : {std::pair{"expr", expr},
                                  {"csv", csv},
                                  {"front", front},
                                  {"study", study},
                                  {"warm_start", warm_start}}) {
    if (!text.empty())
      actor.set(key, text);
  }
  if (!constraints.empty())
    actor.set("constraint", value::list(constraints.begin(), constraints.end()));
  value::list points;
  for (const std::vector<double>& point : starts)
    points.push_back(engines::start_setting(space, point));
  if (!points.empty())
    actor.set("start", std::move(points));
  set_any("evaluations", evaluations);
  set_any("population", population);
  set_any("migrate_every", migrate_every);
  set_any("target", target);
  set_any("stall", stall);
  set_any("wall_time", wall_time);
  actor.attached = stop;
}

evolve::result evolve::read(const value::table& reports) {
  return {.best = {.value = reports.at("best_value").as<double>(),
                   .violation = reports.at("best_violation").as<double>(),
                   .evaluation = reports.at("best_evaluation").as<std::uint64_t>(),
                   .parameters = reports.at("best_parameters").as<value::table>()},
          .evaluations = reports.at("evaluations").as<std::uint64_t>(),
          .failed = reports.at("failed").as<std::uint64_t>(),
          .stopped_by = reports.at("stopped_by").as<std::string>()};
}

}  // namespace troupe
