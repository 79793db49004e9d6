#pragma once

// The messages between a search and the actors that run its islands, one actor on each rank.
// Migrants go straight from each of these actors to the next.

#include <cstdint>
#include <string>
#include <vector>

#include <caf/typed_actor.hpp>

#include <troupe/device.hpp>
#include <troupe/message.hpp>
#include <troupe/settings.hpp>

#include "actors/evolve/search/island.hpp"

namespace troupe::engines {

/// What an actor needs to run some neighbouring islands.
struct island_setup {
  value::table given;  ///< With the next, the settings of the search.
  value::table defaults;
  std::uint64_t seed = 0;
  search_algorithm algorithm = search_algorithm::automatic;
  bool lists_points = false;
  device_options device;       ///< `cpu` or `cuda`.
  std::uint64_t finished = 0;  ///< Generations.
  std::uint64_t first = 0;
  std::vector<std::string> states;  ///< From `island::save`.

  void serialize(auto& archive) {
    archive(given, defaults, seed, algorithm, lists_points, device.choice, device.gpu,
            device.sharers, finished, first, states);
  }
};

using migrants_handle = caf::typed_actor<caf::reacts_to<search::migrant>>;

/// Run until `end` generations and their migrations are finished, and perhaps send the states.
struct island_order {
  std::uint64_t end = 0;
  bool saves = false;
  migrants_handle next{};  ///< In the ring.

  void serialize(auto& archive) { archive(end, saves, next); }
};

/// One island's answer. It lists all points, or only those that can matter to the log: its first
/// failure, and each generation's best if that is its best so far.
struct island_report {
  struct generation {
    std::uint64_t evaluations = 0;
    std::uint64_t failures = 0;
    std::uint64_t listed = 0;

    void serialize(auto& archive) { archive(evaluations, failures, listed); }
  };

  std::vector<generation> generations;
  std::vector<std::uint64_t> rows;  ///< Each listed point's place in its generation.
  std::vector<double> numbers;      ///< Its value, its violation and its coordinates.
  std::string state;

  void serialize(auto& archive) { archive(generations, rows, numbers, state); }
};

struct island_reports {
  std::vector<island_report> islands;

  void serialize(auto& archive) { archive(islands); }
};

using islands_handle = migrants_handle::extend<caf::replies_to<island_order>::with<island_reports>>;

/// `spawn` knows that actor by this name, and gives it an `island_setup`.
inline constexpr const char* islands_actor = "troupe.islands";
void register_islands_actor();

}  // namespace troupe::engines

TROUPE_MESSAGE(troupe::search::migrant);
TROUPE_MESSAGE(troupe::engines::island_setup);
TROUPE_MESSAGE(troupe::engines::island_order);
TROUPE_MESSAGE(troupe::engines::island_reports);
