#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace troupe::cluster {

/// What a program calls a group.
struct group_name {
  std::string text;
  std::uint64_t size = 0;

  auto operator<=>(const group_name&) const = default;

  void serialize(auto& archive) { archive(text, size); }
};

/// Tells apart the groups that have had one name, so that none gets another's values.
struct group_id {
  group_name name;
  std::uint64_t epoch = 0;       ///< Grows between runs.
  std::uint64_t generation = 0;  ///< How many members of this epoch had each number before.

  auto operator<=>(const group_id&) const = default;

  void serialize(auto& archive) { archive(name, epoch, generation); }
};

/// Where one member of a group stands.
struct member_status {
  group_id group;  ///< Only its name counts until the member has started an operation.
  std::uint64_t index = 0;
  bool knows_generation = false;
  bool alive = true;
  std::uint64_t started = 0;  ///< Operations so far.

  /// For each value that it awaits: the operation's number and the sender, and what the operation
  /// is.
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::string> waits{};

  void serialize(auto& archive) { archive(group, index, knows_generation, alive, started, waits); }
};

/// An operation that was still under way when the runtime had gone quiet.
struct unfinished_operation {
  std::string description;     ///< It names the members that are missing.
  bool is_impossible = false;  ///< Otherwise a later message may still make them take part.
};

/// Looks at the members of all ranks, and returns a hopeless operation if there is one. `still`
/// says that no timer or detached actor can create a member that is absent.
std::optional<unfinished_operation> find_unfinished(const std::vector<member_status>& all,
                                                    bool still);

/// The groups that can go on after a failed run: all members are alive and between operations.
std::set<group_id> find_intact(const std::vector<member_status>& all);

/// The group members on one rank. Any thread may use it.
class group_roster {
 public:
  /// Only the roster touches an entry's fields, under its lock.
  struct entry {
    member_status status;
    std::function<bool()> is_alive;
    bool broken = false;
  };

  /// What the ranks tell each other at the end of each run.
  struct summary {
    bool any_member = false;
    bool any_waits = false;
    std::set<group_name> alive;
    std::set<group_name> unstarted;  ///< Those with a member that is alive and has yet to start.

    void add(const summary& other);

    void serialize(auto& archive) { archive(any_member, any_waits, alive, unstarted); }
  };

  std::shared_ptr<entry> enlist(group_name name, std::uint64_t index,
                                std::function<bool()> is_alive);

  /// Counts an operation, and returns the group's epoch. Throws `error` if a failed run has broken
  /// the group.
  std::uint64_t start_operation(entry& member);

  void update(entry& member, const std::function<void(member_status&)>& change);

  [[nodiscard]] summary summarize() const;
  [[nodiscard]] std::vector<member_status> members() const;

  /// Gives new groups another identity, unless their name is among `open`. Returns the new epoch.
  std::uint64_t next_epoch(const std::set<group_name>& open);

  void break_all_but(const std::set<group_id>& intact);
  void forget_dead();

 private:
  [[nodiscard]] std::uint64_t epoch_of(const group_name& name) const;

  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<entry>> entries_;
  std::uint64_t epoch_ = 0;
  std::map<group_name, std::uint64_t> older_epochs_;  // Of groups that are still being joined.
};

}  // namespace troupe::cluster
