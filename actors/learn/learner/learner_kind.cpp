#include "actors/learn/actors/kinds.hpp"
#include "actors/learn/actors/parameters.hpp"
#include "actors/learn/learner/learner_actor.hpp"
#include "base/core/messages.hpp"

namespace troupe::learn {

namespace {

void check(const settings& parameters) {
  const bool loads = parameters.has("initial_regressor");
  if (parameters.get<bool>("testonly")) {
    if (!loads)
      parameters.refuse("testonly", "predicting needs a model: give initial_regressor (-i)");
    for (const char* name : {"final_regressor", "average"})
      if (parameters.given(name))
        parameters.refuse(name, "it has no effect when predicting, since nothing is learned");
  }
  rounds_in(parameters);
  if (loads)
    return;
  try {
    check_parts(parameters, model_settings::from(given_settings(parameters)));
  } catch (const setting_error& mistake) {
    parameters.refuse(mistake.name(), mistake.what());
  }
}

}  // namespace

void check_parts(const settings& parameters, const model_settings& chosen) {
  if (parameters.get<bool>("audit") && (chosen.shards > 0 || parameters.given("average")))
    parameters.refuse("audit", "it needs the whole model in one place, without shards or average");
  if (!parameters.given("average"))
    return;
  if (chosen.shards > 0)
    parameters.refuse("average", "a model is either sharded or averaged");
  if (!chosen.adaptive || chosen.ftrl)
    parameters.refuse("average",
                      "replicas are weighted by their adaptive sums, so the update must be "
                      "adaptive, and not ftrl");
}

std::optional<round_plan> rounds_in(const settings& parameters) {
  constexpr const char* name = "merge_every";
  if (!parameters.has(name))
    return std::nullopt;
  if (!parameters.given("average"))
    parameters.refuse(name, "it has no effect without average");
  const auto replicas = parameters.get<std::uint32_t>("average");
  const std::optional<std::uint64_t> bytes = base::parse_bytes(parameters.get<std::string>(name));
  if (!bytes)
    parameters.refuse(name, "it takes an amount of input with a unit, such as 32M or 1.5G");
  if (*bytes < std::uint64_t{replicas} << 10)
    parameters.refuse(name, "it counts the input of all replicas, and must leave each at least 1K");
  return round_plan{replicas, *bytes};
}

kind learner_kind() {
  using type = parameter::type;
  std::vector<parameter> parameters{
      {.name = "final_regressor",
       .holds = type::output_path,
       .help = "Save the model here",
       .flags = {"-f"}},
      {.name = "initial_regressor",
       .holds = type::input_path,
       .help = "Start from this model, with all of its settings",
       .flags = {"-i"}},
      {"readable_model", type::output_path, "Write the weights here as text"},
      {"invert_hash", type::output_path, "Write the weights here as text, with features' names"},
      {.name = "testonly",
       .holds = type::boolean,
       .help = "Predict without learning",
       .fallback = false,
       .flags = {"-t"}},
      {.name = "average",
       .holds = type::integer,
       .help = "Let this many replicas share out the examples, and merge them after each pass",
       .fallback = 1,
       .least = 1,
       .most = 4096},
      {.name = "merge_every",
       .help = "Let each replica read its own input, and merge after this much in all, such as 32M",
       .flags = {"--merge-every"}},
      {.name = "audit",
       .holds = type::boolean,
       .help = "Print each prediction with the features and weights behind it",
       .fallback = false,
       .flags = {"-a"}},
      {.name = "save_resume",
       .holds = type::boolean,
       .help = "Save all that training needs to go on, which is always so",
       .fallback = false,
       .free_on_resume = true},
      {.name = "random_seed",
       .holds = type::integer,
       .help = "Make the run repeatable, which it always is",
       .free_on_resume = true},
  };
  std::ranges::move(model_parameters(), std::back_inserter(parameters));
  return {
      .name = "learn.learner",
      .help =
          "A linear model over hashed features that learns online, as Vowpal Wabbit does. Its "
          "instances share out its shards or replicas",
      .parameters = std::move(parameters),
      .serves = {learner_protocol},
      .on = each_rank,
      .checkpoints = true,
      .check = check,
      .spawn = spawner<learner_actor>,
  };
}

}  // namespace troupe::learn
