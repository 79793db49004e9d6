#pragma once

// The messages behind an array. On each rank, a few *lanes* hold the elements and run their
// handlers, and a *coordinator* takes part in broadcasts, reductions and balancing.

#include <map>

#include <caf/typed_actor.hpp>
#include <caf/typed_event_based_actor.hpp>

#include <troupe/detail/array_parts.hpp>

#include "cluster/arrays/balancing.hpp"

namespace troupe::arrays {

/// A message for an element. It may take any route, because the element restores the order.
struct envelope {
  /// The source of all that does not come from an element of the same array.
  static constexpr std::uint64_t from_home = ~std::uint64_t{0};

  std::uint64_t target = 0;
  std::uint64_t source = from_home;
  std::uint64_t sequence = 0;
  parcel message;  ///< Without a purpose, this is an order to move to `rank`.
  std::optional<destination> answer_to{};
  int rank = 0;                  ///< Otherwise where the source was.
  std::uint64_t seen_moves = 0;  ///< Of the last sighting that it followed.
  bool is_shared = false;
  bool was_forwarded = false;

  void serialize(auto& archive) {
    archive(target, source, sequence, message, answer_to, rank, seen_moves, is_shared,
            was_forwarded);
  }
};

/// What an element sends to anything but an element of its own array. Its home restores the order.
struct output {
  std::uint64_t source = 0;
  std::uint64_t sequence = 0;
  destination to;
  parcel content;
  std::optional<destination> answer_to{};
  int move_to = -1;

  void serialize(auto& archive) { archive(source, sequence, to, content, answer_to, move_to); }
};

/// An element, with all that moves with it.
struct resident {
  struct counts {
    std::uint64_t sent = 0;
    std::uint64_t handled = 0;

    void serialize(auto& archive) { archive(sent, handled); }
  };

  std::uint64_t number = 0;
  parcel state;
  counts with_home{};
  std::map<std::uint64_t, counts> with_element{};
  std::map<std::pair<std::uint64_t, std::uint64_t>, envelope> early{};  ///< By source and sequence.
  std::uint64_t moves = 0;
  std::uint64_t contributions = 0;
  std::uint64_t steps = 0;
  std::uint64_t steps_at_balancing = 0;
  double seconds = 0;  ///< In handlers, since the last balancing.

  void serialize(auto& archive) {
    archive(number, state, with_home, with_element, early, moves, contributions, steps,
            steps_at_balancing, seconds);
  }
};

/// Where an element was after so many moves.
struct sighting {
  std::uint64_t number = 0;
  std::uint64_t moves = 0;
  int rank = 0;

  void serialize(auto& archive) { archive(number, moves, rank); }
};

/// The combined contributions of the 2^level elements from `first` on.
struct partial_result {
  std::uint64_t reduction = 0;
  std::uint64_t first = 0;
  unsigned level = 0;
  parcel value;
  std::optional<destination> to{};  ///< Only if `first` is 0.

  void serialize(auto& archive) { archive(reduction, first, level, value, to); }
};

/// Sums for some ranks, on their way up the tree: first their loads, and then the changes.
struct load_sums {
  std::map<int, double> by_rank;
  std::uint64_t moves = 0;

  void serialize(auto& archive) { archive(by_rank, moves); }
};

struct lane_loads {
  std::vector<element_load> elements;
};

using enter_atom = caf::atom_constant<caf::atom("arr_enter")>;
using ask_atom = caf::atom_constant<caf::atom("arr_ask")>;
using spread_atom = caf::atom_constant<caf::atom("arr_spread")>;
using measure_atom = caf::atom_constant<caf::atom("arr_weigh")>;
using evict_atom = caf::atom_constant<caf::atom("arr_evict")>;
using break_atom = caf::atom_constant<caf::atom("arr_break")>;

}  // namespace troupe::arrays

TROUPE_MESSAGE(troupe::arrays::parcel);
TROUPE_MESSAGE(troupe::arrays::envelope);
TROUPE_MESSAGE(troupe::arrays::output);
TROUPE_MESSAGE(troupe::arrays::resident);
TROUPE_MESSAGE(troupe::arrays::sighting);
TROUPE_MESSAGE(troupe::arrays::partial_result);
TROUPE_MESSAGE(troupe::arrays::load_sums);
TROUPE_MESSAGE(troupe::arrays::transfer_plan);
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::arrays::lane_loads)

namespace troupe::arrays {

using lane_handle = caf::typed_actor<
    // To an element's home, from outside the array. The home gives it its place in the order.
    caf::reacts_to<enter_atom, envelope>, caf::replies_to<ask_atom, envelope>::with<parcel>,
    // From other lanes.
    caf::reacts_to<envelope>, caf::reacts_to<output>, caf::reacts_to<resident>,
    caf::reacts_to<sighting>,
    // From the coordinator: a broadcast, a call for the loads, and an element's new rank.
    caf::reacts_to<spread_atom, parcel>, caf::reacts_to<measure_atom, bool>,
    caf::reacts_to<evict_atom, std::uint64_t, int>>;

using coordinator_handle = caf::typed_actor<
    caf::reacts_to<spread_atom, parcel>,  // A broadcast, to rank 0 and then down the tree.
    caf::reacts_to<partial_result>,
    // Balancing. The flag says that the elements are running, and so differ in their steps.
    caf::reacts_to<measure_atom, bool>, caf::reacts_to<lane_loads>, caf::reacts_to<load_sums>,
    caf::reacts_to<transfer_plan>,
    caf::reacts_to<break_atom>>;  // Some element has failed, or lost a message to a failure.

}  // namespace troupe::arrays
