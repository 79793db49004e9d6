#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <troupe/job_actor.hpp>
#include <troupe/pool_evolution.hpp>

namespace troupe {
namespace detail {

template <class T>
class evolution_actor final : public job_actor {
 public:
  using phase_maker = std::function<evolution_phases<T>(const settings&)>;

  evolution_actor(caf::actor_config& config, job_context context, phase_maker make)
      : job_actor{config, std::move(context)}, make_{std::move(make)} {}

 private:
  caf::message_handler start() override {
    const auto degree = [this](const std::string& phase) {
      return static_cast<unsigned>(parameters().template get<std::int64_t>(phase + "_degree"));
    };
    evolution_.emplace(host().workers(), make_(parameters()),
                       evolution_options{.seed = seed(),
                                         .degrees = {degree("terminate"), degree("select"),
                                                     degree("evolve"), degree("filter")},
                                         .stop = &cancelled()});
    in_order_.emplace(host().workers());
    on_batch<evolution_state<T>>("populations", [this](evolution_state<T> state) {
      offload(
          *in_order_,
          [this, state = std::move(state)]() mutable {
            evolution_->resume(state);
            return std::move(state);
          },
          [this](evolution_state<T> evolved) { emit("populations", std::move(evolved)); });
    });
    return {};
  }

  phase_maker make_;
  std::optional<pool_evolution<T>> evolution_;
  // No result can overtake another, so none waits here after its credit has gone back.
  std::optional<strand> in_order_;
};

}  // namespace detail

/// The port `populations`, for the kinds that feed or read an `evolution_kind`. Its batches are
/// `evolution_state<T>`, which needs a `TROUPE_MESSAGE` line.
template <class T>
port population_port() {
  return port_of<evolution_state<T>>("populations", "populations", "One population per batch");
}

/// A kind for `register_kind` that evolves a stream of populations with the job's seed. Each
/// instance gets its phases from `make(parameters)`, runs one population at a time on the pool, and
/// emits them in the order of their arrival. The degrees are parameters, and more may be added.
template <class T>
kind evolution_kind(const std::string& name,
                    std::function<evolution_phases<T>(const settings&)> make) {
  const auto degree = [](const std::string& phase, std::int64_t fallback) {
    return parameter{.name = phase + "_degree",
                     .holds = parameter::type::integer,
                     .help = "The most threads of the phase '" + phase + "', or 0 for all",
                     .fallback = value{fallback},
                     .least = 0,
                     .most = 1e9,
                     .free_on_resume = true};
  };
  const evolution_degrees usual;
  return {.name = name,
          .help = "Evolves each population until it is final",
          .parameters = {degree("terminate", usual.terminate), degree("select", usual.select),
                         degree("evolve", usual.evolve), degree("filter", usual.filter)},
          .inputs = {population_port<T>()},
          .outputs = {population_port<T>()},
          .checkpoints = true,  // It has no state between populations.
          .spawn = [make = std::move(make)](caf::actor_system& system, job_context context) {
            return system.spawn<detail::evolution_actor<T>>(std::move(context), make);
          }};
}

}  // namespace troupe
