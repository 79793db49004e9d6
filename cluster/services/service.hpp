#pragma once

#include <functional>
#include <optional>
#include <string>

#include <caf/atom.hpp>

#include <troupe/actors.hpp>

#include "cluster/protocol/group_roster.hpp"

namespace troupe::cluster {

/// Where a value waits for a member of a group.
struct value_slot {
  group_id group;
  std::uint64_t operation = 0;
  std::uint64_t from = 0;
  std::uint64_t to = 0;

  auto operator<=>(const value_slot&) const = default;

  void serialize(auto& archive) { archive(group, operation, from, to); }
};

/// Names a member to the home service of its number, which knows the member's generation before it
/// does.
using member_token = std::uint64_t;

/// Stands for a token once a slot has the right generation.
inline constexpr member_token resolved = 0;

/// What a run leaves at a service actor.
struct leftovers {
  std::uint64_t epoch = 0;    ///< Groups of earlier epochs are over,
  std::set<group_name> kept;  ///< unless they have one of these names.

  /// If it is not 0, the names that this run published go too, and so do all waiting lookups.
  std::uint64_t failed_run = 0;

  std::function<void()> on_removed = [] {};
};

using publish_atom = caf::atom_constant<caf::atom("t_publish")>;
using lookup_atom = caf::atom_constant<caf::atom("t_lookup")>;
using spawn_atom = caf::atom_constant<caf::atom("t_spawn")>;
using respawn_atom = caf::atom_constant<caf::atom("t_respawn")>;
using join_atom = caf::atom_constant<caf::atom("t_join")>;
using deposit_atom = caf::atom_constant<caf::atom("t_deposit")>;
using collect_atom = caf::atom_constant<caf::atom("t_collect")>;
using quiet_atom = caf::atom_constant<caf::atom("t_quiet")>;

/// The answer to a lookup or a collection that a failed run has left waiting.
using cancelled_atom = caf::atom_constant<caf::atom("t_cancel")>;

/// Spawns the one actor on each rank that keeps its share of the published names and of the groups'
/// values in transit, and spawns actors for other ranks.
caf::actor spawn_service(caf::actor_system& system);

caf::strong_actor_ptr service_of(const runtime& host, int rank);

/// The service actor that keeps the values for the members with this number.
caf::strong_actor_ptr home_of_member(const runtime& host, std::uint64_t index);

}  // namespace troupe::cluster

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::cluster::leftovers)
TROUPE_MESSAGE(troupe::cluster::value_slot);
TROUPE_MESSAGE(std::optional<troupe::restart_limit>);
