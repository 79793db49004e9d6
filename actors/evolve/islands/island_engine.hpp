#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <caf/event_based_actor.hpp>

#include "actors/evolve/engines/search_log.hpp"
#include "actors/evolve/islands/protocol.hpp"
#include "actors/evolve/search/generations.hpp"

namespace troupe::engines {

/// A search of an expression whose islands run on several ranks. It gives the bytes of a
/// `host_engine`, and the same checkpoints.
///
/// In each step, all islands run the same generations, and exchange migrants among themselves. The
/// engine then replays their reports into the log, generation by generation, so the length of a
/// step changes nothing. Use it in the handlers of the actor that it was given.
class island_engine {
 public:
  /// Takes over a separable search. `devices` has one for each of `ranks`, and the rest of `setup`
  /// is the same for all.
  island_engine(caf::event_based_actor* self, const problem& spec, search_log& record,
                std::unique_ptr<search::generations> search, island_setup setup,
                const std::vector<int>& ranks, const std::vector<device_options>& devices,
                const std::function<void()>& ready);

  /// Each calls `then` as a handler, once all islands have answered. After `step`, call `replay`.
  /// After `gather`, `save` works until the next step.
  void step(const std::function<void()>& then);
  void gather(const std::function<void()>& then);

  /// Writes the last step into the log. Any one thread may do that.
  void replay();

  void save(const checkpoint_writer& out) const;

 private:
  [[nodiscard]] std::size_t first_island(std::size_t group) const;
  [[nodiscard]] std::uint64_t generations_left() const;
  void send(island_order order, const std::function<void()>& then);

  caf::event_based_actor* self_;
  const problem& problem_;
  search_log& log_;
  std::unique_ptr<search::generations> search_;
  std::vector<islands_handle> groups_;
  std::function<void()> ready_;
  std::size_t awaited_ = 0;
  std::vector<island_report> reports_;
  std::uint64_t stride_ = 1;  // The most generations in a step.
  search_status told_;
};

}  // namespace troupe::engines
