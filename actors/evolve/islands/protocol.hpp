#pragma once

// The messages between a search and the actors that run its islands on each rank.

#include <cstdint>
#include <string>
#include <vector>

#include <caf/typed_actor.hpp>

#include <troupe/device.hpp>
#include <troupe/message.hpp>
#include <troupe/settings.hpp>

#include "actors/evolve/search/island_driver.hpp"

namespace troupe::engines {

/// What an actor needs to run some neighbouring islands.
struct island_setup {
  value::table given;  ///< With the next, the settings of the search.
  value::table defaults;
  std::uint64_t seed = 0;
  search_algorithm algorithm = search_algorithm::automatic;
  bool lists_points = false;
  device_options device;  ///< `cpu` or `cuda`.
  std::uint64_t first = 0;
  std::vector<std::string> states;

  void serialize(auto& archive) {
    archive(given, defaults, seed, algorithm, lists_points, device.choice, device.gpu,
            device.sharers, first, states);
  }
};

/// Welcome the immigrants, run some generations, and then perhaps send emigrants or the states.
struct island_order {
  std::vector<search::migrant> immigrants;  ///< One for each island, or none.
  std::uint64_t first_generation = 0;
  std::uint64_t generations = 0;
  bool migrates = false;
  bool saves = false;

  void serialize(auto& archive) {
    archive(immigrants, first_generation, generations, migrates, saves);
  }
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
  search::migrant emigrant;
  std::string state;

  void serialize(auto& archive) { archive(generations, rows, numbers, emigrant, state); }
};

struct island_reports {
  std::vector<island_report> islands;

  void serialize(auto& archive) { archive(islands); }
};

using islands_handle = caf::typed_actor<caf::replies_to<island_order>::with<island_reports>>;

/// `spawn` knows that actor by this name, and gives it an `island_setup`.
inline constexpr const char* islands_actor = "troupe.islands";
void register_islands_actor();

}  // namespace troupe::engines

TROUPE_MESSAGE(troupe::engines::island_setup);
TROUPE_MESSAGE(troupe::engines::island_order);
TROUPE_MESSAGE(troupe::engines::island_reports);
