#pragma once

#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include <caf/actor_control_block.hpp>
#include <caf/error.hpp>

#include "base/system/waiting.hpp"
#include "cluster/protocol/references.hpp"

namespace troupe::cluster {

/// Ids from here on are *well known*: the ranks can work them out without asking.
inline constexpr caf::actor_id first_well_known_id = caf::actor_id{1} << 63;

/// The local actors that other ranks can reach. Each is kept alive while they have references to
/// it. Any thread may use it. It takes no actor's lock in `write`, as CAF holds those to add a
/// link.
class export_table {
 public:
  /// Tells ranks of the exit of an actor, given its id here and the one that they know.
  using announcer = std::function<void(caf::actor_id local, caf::actor_id known_as,
                                       const std::vector<int>& watchers, const caf::error& reason)>;

  export_table(int rank, announcer announce) : rank_{rank}, announce_{std::move(announce)} {}

  /// A reference that will be read `copies` times.
  reference write(caf::actor_control_block& actor, std::int64_t copies);

  /// The actor behind a reference that has come home, or null if it is gone.
  caf::strong_actor_ptr read(reference returned);

  /// Takes the counts of a rank that has no handle left.
  void release(caf::actor_id id, const reference_counts& counts);

  /// Keeps the actor until it exits, under a well-known id if one is given.
  void pin(const caf::strong_actor_ptr& actor, std::optional<caf::actor_id> known_as = {});

  /// Announces the actor's exit to that rank, now or later.
  void watch(caf::actor_id id, int rank);

  /// Lets go of the actors that have exited, and forgets the retired ids among them. Returns
  /// whether it let go of any.
  bool sweep(const std::function<bool(caf::actor_id)>& is_retired);

  [[nodiscard]] std::size_t size() const;

  /// Gives up all actors, and takes no more.
  std::vector<caf::strong_actor_ptr> close();

 private:
  struct entry {
    caf::strong_actor_ptr actor;  // Null once it has exited, or while it is only watched.
    caf::actor_id known_as = 0;
    reference_counts counts;
    std::vector<int> watchers;
    caf::error exit_reason;
    bool pinned = false;
    bool awaits_exit = false;
    bool exited = false;
  };

  using entry_map = std::unordered_map<caf::actor_id, entry>;

  /// What must outlive the lock, because its end may run an actor's destructor.
  struct discarded {
    caf::strong_actor_ptr actor;
    entry_map::node_type whole;
  };

  entry_map::iterator find(caf::actor_id known_as);
  discarded trim(entry_map::iterator changed);
  void await_exit(const caf::strong_actor_ptr& actor);
  void on_exit(caf::actor_id id, const caf::error& reason);

  int rank_;
  announcer announce_;
  mutable base::spin_lock lock_;
  entry_map entries_;                                         // By the actors' own ids.
  std::unordered_map<caf::actor_id, caf::actor_id> own_ids_;  // By well-known ids.
  entry_map::iterator last_ = entries_.end();                 // The last that was used.
  bool closed_ = false;
};

}  // namespace troupe::cluster
