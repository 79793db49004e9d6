#include "apps/troupe/render.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace troupe::apps {

namespace {

using json = nlohmann::ordered_json;

json converted(const value& reported) {
  return std::visit(
      []<class Held>(const Held& held) -> json {
        if constexpr (std::same_as<Held, value::list>) {
          json items = json::array();
          for (const value& item : held)
            items.push_back(converted(item));
          return items;
        } else if constexpr (std::same_as<Held, value::table>) {
          json fields = json::object();
          for (const auto& [key, field] : held)
            fields[key] = converted(field);
          return fields;
        } else {
          return held;
        }
      },
      reported.data);
}

std::string dumped(const json& object) {
  return object.dump(-1, ' ', false, json::error_handler_t::replace);
}

}  // namespace

std::string render_json(const job& work, const job_result& result) {
  json top{{"ranks", result.ranks}, {"seconds", result.seconds}, {"device", result.device}};
  if (work.runtime_settings.survive > 0)
    top["lost_ranks"] = result.lost_ranks;
  json actors = json::object();
  for (const actor_spec& actor : work.actors) {
    const auto reports = result.actors.find(actor.name);
    const json fields =
        reports == result.actors.end() ? json::object() : converted(reports->second);
    for (const auto& field : fields.items())
      top.emplace(field.key(), json(field.value()));
    actors[actor.name] = fields;
  }
  top["actors"] = actors;
  return dumped(top) + '\n';
}

std::string render_graph(const std::vector<jobs::planned_actor>& plan) {
  // JSON's quotes and escapes are Graphviz's too.
  std::string text = "digraph job {\n  rankdir=LR;\n  node [shape=box];\n";
  for (const jobs::planned_actor& actor : plan) {
    text += fmt::format("  {} [label={}];\n", dumped(actor.name),
                        dumped(fmt::format("{}\n({})", actor.name, actor.type->name)));
  }
  for (const jobs::planned_actor& actor : plan) {
    for (std::size_t input = 0; input < actor.inputs.size(); ++input) {
      for (const jobs::port_address& source : actor.inputs[input]) {
        const jobs::planned_actor& from = plan[source.actor];
        const std::string& output = from.type->outputs[source.port].name;
        const std::string& into = actor.type->inputs[input].name;
        text += fmt::format("  {} -> {} [label={}];\n", dumped(from.name), dumped(actor.name),
                            dumped(output == into ? into : fmt::format("{} to {}", output, into)));
      }
    }
    for (std::size_t call = 0; call < actor.uses.size(); ++call) {
      if (const std::optional<std::size_t> server = actor.uses[call]) {
        text += fmt::format("  {} -> {} [label={}, style=dashed];\n", dumped(actor.name),
                            dumped(plan[*server].name), dumped(actor.type->calls[call].name));
      }
    }
    for (const std::size_t earlier : actor.after) {
      text += fmt::format("  {} -> {} [label=\"after\", style=dotted];\n", dumped(actor.name),
                          dumped(plan[earlier].name));
    }
  }
  return text + "}\n";
}

}  // namespace troupe::apps
