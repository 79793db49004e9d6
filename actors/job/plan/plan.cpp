#include "actors/job/plan/plan.hpp"

#include <climits>
#include <ranges>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <troupe/candidate.hpp>

#include "actors/job/plan/file_clashes.hpp"
#include "actors/job/plan/ordering.hpp"
#include "actors/job/spec/parameters.hpp"
#include "actors/job/spec/registry.hpp"
#include "actors/job/spec/toml_text.hpp"
#include "base/core/messages.hpp"

namespace troupe::jobs {

namespace {

using enum parameter::type;

constexpr std::size_t most_instances = 100'000;
constexpr std::size_t most_instances_in_all = 10'000'000;

/// A kind that has a parameter of that name keeps it.
bool takes_instances(const kind& type) {
  return find_named(type.parameters, "instances") == nullptr;
}

/// One of an actor's keys, which has a place even if a program put it in `keys` directly.
std::optional<value> key_of(const actor_spec& actor, std::string_view key) {
  const auto found = actor.keys.find(key);
  if (found == actor.keys.end())
    return std::nullopt;
  value result = found->second;
  locate(result, actor.where);
  return result;
}

[[noreturn]] void refuse_unknown(const place& where, std::string_view what, std::string_view name,
                                 const kind* owner, const std::vector<std::string>& valid) {
  const std::string context = owner != nullptr ? fmt::format(" for kind '{}'", owner->name) : "";
  base::refuse(where, "unknown {} {}{}{}", what, base::quote(name), context,
               base::suggest(name, valid));
}

placement parse_placement(const value& on) {
  if (const auto* rule = std::get_if<std::string>(&on.data)) {
    check_value({.name = "on", .choices = {"each-rank", "each-node"}}, on);
    return *rule == "each-rank" ? each_rank : each_node;
  }
  check_value(
      {.name = "on", .holds = integer, .required = true, .list = true, .least = 0, .most = INT_MAX},
      on);
  return value{as_list(on)}.as<std::vector<int>>();
}

std::vector<int> place_actor(const actor_spec& actor, const kind& type,
                             std::span<const int> node_of_rank) {
  const std::optional<value> on = key_of(actor, "on");
  const place& where = on ? on->where : actor.where;
  const placement chosen = on ? parse_placement(*on) : type.on;
  // This is refused even on one rank, so that a job does not start to fail when it is scaled up.
  if (type.single && (chosen.how != placement::rule::listed || chosen.ranks.size() > 1))
    base::refuse(where, "kind '{}' has a single instance, so 'on' must be one rank", type.name);
  const auto size = static_cast<int>(node_of_rank.size());
  std::set<int> taken;
  if (chosen.how == placement::rule::listed) {
    for (const int rank : chosen.ranks) {
      if (!taken.insert(rank).second)
        base::refuse(where, "rank {} is listed twice", rank);
      if (size != 0 && rank >= size) {
        base::refuse(where,
                     "there is no rank {} in a run on {} rank{}; ranks count from 0, so this needs "
                     "mpirun -n {}",
                     rank, size, size == 1 ? "" : "s", rank + 1LL);
      }
    }
    return chosen.ranks;
  }
  std::vector<int> ranks{0};
  for (int rank = 0; rank < size; ++rank) {
    const bool new_node = taken.insert(node_of_rank[static_cast<std::size_t>(rank)]).second;
    if (rank != 0 && (new_node || chosen.how == each_rank))
      ranks.push_back(rank);
  }
  return ranks;
}

/// The ranks take turns at the instances.
std::vector<int> deal_instances(const actor_spec& actor, const kind& type, std::vector<int> ranks) {
  const std::optional<value> wanted = key_of(actor, "instances");
  if (!wanted || !takes_instances(type))
    return ranks;
  check_value({.name = "instances", .holds = integer, .least = 1, .most = most_instances}, *wanted);
  const auto count = wanted->as<std::size_t>();
  if (type.single && count > 1)
    base::refuse(wanted->where, "kind '{}' has a single instance, so 'instances' must be 1",
                 type.name);
  if (std::ranges::count(type.serves, "tasks") > 0) {
    base::refuse(wanted->where,
                 "kind '{}' uses all of a rank's threads, so it takes no 'instances'; set 'on'",
                 type.name);
  }
  for (std::size_t turn = 0; ranks.size() < count; ++turn)
    ranks.push_back(ranks[turn]);
  ranks.resize(count);
  return ranks;
}

device_choice device_of(const actor_spec& actor, const kind& type) {
  const std::optional<value> device = key_of(actor, "device");
  if (!device)
    return device_choice::automatic;
  // The nearest spelling would be the opposite of what is meant.
  if (const auto* text = std::get_if<std::string>(&device->data); text != nullptr && *text == "gpu")
    throw input_error{device->where, "'device' cannot be 'gpu'; did you mean 'cuda'?"};
  check_value({.name = "device", .choices = {"auto", "cpu", "cuda"}}, *device);
  const auto name = device->as<std::string>();
  if (name != "cuda")
    return name == "cpu" ? device_choice::cpu : device_choice::automatic;
  if (!type.gpu)
    base::refuse(device->where, "kind '{}' has no GPU path; use 'auto' or 'cpu'", type.name);
  return device_choice::cuda;
}

/// How a job file writes one sort of link.
struct link_syntax {
  std::string_view key;
  std::string_view what;
  std::string_view example;
};

constexpr link_syntax input_syntax{"in", "input", "ACTOR.PORT"};
constexpr link_syntax call_syntax{"uses", "call", "ACTOR"};

/// The actor's `in` or `uses` table, if it has no unknown key.
value::table links_of(const actor_spec& actor, const kind& type, const link_syntax& syntax,
                      const std::vector<std::string>& valid) {
  const value given = key_of(actor, syntax.key).value_or(value::table{});
  const auto* entries = std::get_if<value::table>(&given.data);
  if (entries == nullptr) {
    base::refuse(given.where, "'{0}' must name the {1}, as in {0}.{2} = \"{3}\"", syntax.key,
                 syntax.what, valid.empty() ? "NAME" : valid.front(), syntax.example);
  }
  for (const auto& [name, entry] : *entries) {
    if (std::ranges::count(valid, name) == 0)
      refuse_unknown(entry.where, syntax.what, name, &type, valid);
  }
  return *entries;
}

/// The same, once it also has every link that is not optional.
template <class Link>
value::table complete_links_of(const actor_spec& actor, const kind& type, const link_syntax& syntax,
                               const std::vector<Link>& declared) {
  value::table entries = links_of(actor, type, syntax, names_of(declared));
  for (const Link& link : declared) {
    if (!link.optional && !entries.contains(link.name)) {
      base::refuse(actor.where, "{0} '{1}' of actor '{2}' is not connected; add {3}.{1} = \"{4}\"",
                   syntax.what, link.name, actor.name, syntax.key, syntax.example);
    }
  }
  return entries;
}

planned_actor plan_alone(const actor_spec& actor, const job_options& options,
                         std::span<const int> node_of_rank) {
  if (!is_bare_key(actor.name)) {
    base::refuse(actor.where, "{} cannot name an actor; use letters, digits, '_' and '-'",
                 base::quote(actor.name));
  }
  const kind& type = kind_of(actor);
  std::vector<std::string> others{wiring_keys.begin(), wiring_keys.end()};
  if (takes_after(type))
    others.emplace_back("after");
  if (takes_instances(type))
    others.emplace_back("instances");
  settings parameters =
      check_parameters(type.parameters, actor.keys, fmt::format("kind '{}'", type.name),
                       actor.where, std::move(others));
  parameters.attach(actor.attached);
  const device_choice device = device_of(actor, type);
  std::vector<int> ranks = deal_instances(actor, type, place_actor(actor, type, node_of_rank));
  for (const auto& [name, sources] : links_of(actor, type, input_syntax, names_of(type.inputs)))
    parameters.connect("in." + name);
  for (const auto& [name, server] : links_of(actor, type, call_syntax, names_of(type.calls)))
    parameters.connect("uses." + name);
  // What else an actor may be able to reach. mpirun gives standard input to rank 0 alone.
  if (!options.checkpoint.empty())
    parameters.connect("job.checkpoint");
  if (std::ranges::count(ranks, 0) != 0)
    parameters.connect("stdin");
  if (type.check)
    type.check(parameters);
  return {.name = actor.name,
          .type = &type,
          .parameters = std::move(parameters),
          .ranks = std::move(ranks),
          .device = device};
}

void check_checkpoints(const job& wanted, const std::vector<planned_actor>& plan) {
  const job_options& options = wanted.options;
  if (options.checkpoint.empty()) {
    if (options.resume || options.checkpoint_every) {
      base::refuse({}, "'{}' needs a checkpoint folder: --checkpoint DIR",
                   options.resume ? "resume" : "checkpoint_every");
    }
    return;
  }
  for (std::size_t actor = 0; actor < plan.size(); ++actor) {
    if (!plan[actor].type->checkpoints) {
      base::refuse(wanted.actors[actor].where, "kind '{}' cannot take checkpoints",
                   plan[actor].type->name);
    }
  }
}

/// Resolves the names by which actors refer to each other.
class connector {
 public:
  connector(const job& wanted, std::vector<planned_actor>& plan) : wanted_{wanted}, plan_{plan} {}

  void connect() {
    for (std::size_t actor = 0; actor < plan_.size(); ++actor) {
      connect_inputs(wanted_.actors[actor], plan_[actor]);
      connect_calls(wanted_.actors[actor], plan_[actor]);
    }
    std::vector<std::size_t> trail;
    std::vector<bool> cleared(plan_.size());
    for (std::size_t actor = 0; actor < plan_.size(); ++actor) {
      refuse_cycles(actor, trail, cleared);
      refuse_unread_outputs(actor);
      refuse_idle_task(actor);
    }
  }

 private:
  [[nodiscard]] std::size_t find_actor(std::string_view name, const place& where) const {
    const planned_actor* found = find_named(plan_, name);
    if (found == nullptr)
      refuse_unknown(where, "actor", name, nullptr, names_of(plan_));
    return static_cast<std::size_t>(found - plan_.data());
  }

  [[nodiscard]] port_address find_source(const value& source, const port& input) const {
    const auto name = source.as<std::string>();
    const std::size_t dot = name.find('.');
    const std::size_t actor = find_actor(name.substr(0, dot), source.where);
    const kind& type = *plan_[actor].type;
    if (dot == std::string::npos) {
      const std::string hint =
          type.outputs.empty() ? fmt::format("kind '{}' has no outputs", type.name)
                               : fmt::format("did you mean '{}.{}'?", name, type.outputs[0].name);
      throw input_error{source.where, "a source is written ACTOR.PORT; " + hint};
    }
    const port* output = find_named(type.outputs, name.substr(dot + 1));
    if (output == nullptr)
      refuse_unknown(source.where, "output", name.substr(dot + 1), &type, names_of(type.outputs));
    if (output->record != input.record) {
      base::refuse(source.where, "input '{}' takes {}, but '{}' gives {}", input.name,
                   input.record_name, name, output->record_name);
    }
    return {actor, static_cast<std::size_t>(output - type.outputs.data())};
  }

  void connect_inputs(const actor_spec& actor, planned_actor& planned) const {
    const kind& type = *planned.type;
    const value::table given = complete_links_of(actor, type, input_syntax, type.inputs);
    for (const port& input : type.inputs) {
      std::vector<port_address>& addresses = planned.inputs.emplace_back();
      if (!given.contains(input.name))
        continue;
      const value& sources = given.at(input.name);
      check_value({.name = "in." + input.name, .required = true, .list = true}, sources);
      std::set<std::string> seen;
      for (const value& source : as_list(sources)) {
        addresses.push_back(find_source(source, input));
        if (const auto name = source.as<std::string>(); !seen.insert(name).second)
          base::refuse(source.where, "source '{}' is listed twice", name);
      }
    }
  }

  void connect_calls(const actor_spec& actor, planned_actor& planned) const {
    const kind& type = *planned.type;
    const value::table given = complete_links_of(actor, type, call_syntax, type.calls);
    for (const call& each : type.calls) {
      if (!given.contains(each.name)) {
        planned.uses.emplace_back();
        continue;
      }
      const value& name = given.at(each.name);
      check_value({.name = "uses." + each.name}, name);
      const std::size_t index = find_actor(name.as<std::string>(), name.where);
      planned.uses.emplace_back(index);
      const planned_actor& server = plan_[index];
      if (std::ranges::count(server.type->serves, each.protocol) == 0) {
        base::refuse(name.where,
                     "call '{}' needs an actor that serves '{}', which '{}' of kind '{}' does not",
                     each.name, each.protocol, server.name, server.type->name);
      }
      if (each.proposes && server.type->accepts)
        server.type->accepts(server.parameters, each.proposes(planned.parameters));
    }
  }

  void refuse_unread_outputs(std::size_t actor) const {
    const std::vector<port>& outputs = plan_[actor].type->outputs;
    std::vector<bool> is_read(outputs.size());
    for (const planned_actor& reader : plan_)
      for (const port_address& source : reader.inputs | std::views::join)
        if (source.actor == actor)
          is_read[source.port] = true;
    for (std::size_t at = 0; at < outputs.size(); ++at) {
      if (outputs[at].needs_reader && !is_read[at]) {
        base::refuse(wanted_.actors[actor].where,
                     "no actor reads '{}.{}'; name it in another actor's 'in'", plan_[actor].name,
                     outputs[at].name);
      }
    }
  }

  void refuse_idle_task(std::size_t actor) const {
    const planned_actor& server = plan_[actor];
    if (!server.type->accepts)
      return;
    for (const planned_actor& client : plan_)
      for (std::size_t at = 0; at < client.uses.size(); ++at)
        if (client.uses[at] == actor && client.type->calls[at].protocol == "evaluate")
          return;
    for (const parameter& each : server.type->parameters) {
      if (each.holds == task && server.parameters.given(each.name)) {
        server.parameters.refuse(
            each.name,
            fmt::format("no actor asks for this task; add uses.evaluate = \"{}\" to a search",
                        server.name));
      }
    }
  }

  /// Walks upstream. Credit would deadlock in a cycle, and no stream in it could end.
  void refuse_cycles(std::size_t actor, std::vector<std::size_t>& trail,
                     std::vector<bool>& cleared) const {
    if (cleared[actor])
      return;
    trail.push_back(actor);
    for (std::size_t input = 0; input < plan_[actor].inputs.size(); ++input) {
      for (const port_address& source : plan_[actor].inputs[input]) {
        if (std::ranges::count(trail, source.actor) != 0)
          refuse_cycle(trail, input, source.actor);
        refuse_cycles(source.actor, trail, cleared);
      }
    }
    trail.pop_back();
    cleared[actor] = true;
  }

  [[noreturn]] void refuse_cycle(const std::vector<std::size_t>& trail, std::size_t input,
                                 std::size_t source) const {
    std::vector<std::string> names{plan_[source].name};
    for (auto actor = trail.rbegin(); *actor != source; ++actor)
      names.push_back(plan_[*actor].name);
    names.push_back(plan_[source].name);
    const auto given = key_of(wanted_.actors[trail.back()], "in")->as<value::table>();
    base::refuse(given.at(plan_[trail.back()].type->inputs[input].name).where,
                 "the streams form a cycle: {}; feedback needs a call ('uses')",
                 fmt::join(names, " -> "));
  }

  const job& wanted_;
  std::vector<planned_actor>& plan_;
};

}  // namespace

std::vector<planned_actor> make_plan(const job& wanted, std::span<const int> node_of_rank,
                                     bool survives) {
  for (const std::string& plugin : wanted.options.plugins)
    load_plugin(plugin, {});
  if (wanted.actors.empty())
    throw input_error{"the job has no actors"};
  std::vector<planned_actor> plan;
  std::size_t instances = 0;
  for (const actor_spec& actor : wanted.actors) {
    if (find_named(plan, actor.name) != nullptr)
      throw input_error{actor.where, "there is already an actor named " + base::quote(actor.name)};
    planned_actor& added = plan.emplace_back(plan_alone(actor, wanted.options, node_of_rank));
    // On every rank, it would make each of them indispensable.
    if (survives && added.type->name == "topk" && added.parameters.connected("in.items") &&
        !actor.keys.contains("on"))
      added.ranks = deal_instances(actor, *added.type, {0});
    added.instances_before = std::exchange(instances, instances + added.ranks.size());
    if (instances > most_instances_in_all)
      base::refuse(actor.where, "the job has more than {} instances", most_instances_in_all);
  }
  connector{wanted, plan}.connect();
  plan_order(wanted, plan);
  refuse_file_clashes(wanted, plan);
  check_checkpoints(wanted, plan);
  return plan;
}

const planned_actor* find_dependent(const std::vector<planned_actor>& plan, int rank) {
  const auto found = std::ranges::find_if(plan, [rank](const planned_actor& actor) {
    return std::ranges::count(actor.type->serves, "tasks") > 0
               ? actor.ranks.front() == rank
               : std::ranges::count(actor.ranks, rank) > 0;
  });
  return found != plan.end() ? &*found : nullptr;
}

}  // namespace troupe::jobs
