#pragma once

#include <atomic>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "actors/farm/journal/journal.hpp"

namespace troupe::farm {

/// One run's use of a journal, in which commands go by their position in the list. Without a
/// journal, it records nothing. Calls throw `error`.
class recorder {
 public:
  /// Opens the journal at `path`. Returns what it says about each command.
  std::vector<history> open(const std::string& path, bool resume,
                            const std::vector<command>& commands);

  /// The same for the actor's journal in a checkpoint folder. `saved` says that the folder holds a
  /// checkpoint, so that a journal is expected.
  std::vector<history> open_in(const std::string& folder, const std::string& actor, bool resume,
                               bool saved, const std::vector<command>& commands);

  [[nodiscard]] bool is_open() const { return journal_.has_value(); }

  /// What the user should know about the opening, one line each.
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

  void started(std::uint32_t position);

  /// An attempt is over, but its command would run again on a resume.
  void ended(std::uint32_t position, const outcome& how);
  void settled(std::uint32_t position, const outcome& how);

  /// Between these two, the running attempts do not count as lost if the job ends.
  void withdraw_running();
  void restore_running();

  /// One other thread may call this and the next.
  void sync();

  /// Lets a journal in a checkpoint folder go with the checkpoint. Removing it now would make a job
  /// that is killed before its end run every command again.
  void retire() const;

 private:
  std::optional<journal> journal_;
  std::string path_in_folder_;
  std::vector<command_key> keys_;
  std::set<std::uint32_t> running_;
  std::vector<std::string> warnings_;
  std::atomic<bool> unsynced_ = true;
};

}  // namespace troupe::farm
