#pragma once

#include <array>
#include <deque>
#include <optional>
#include <vector>

#include "actors/farm/commands/command.hpp"
#include "actors/farm/journal/journal.hpp"

namespace troupe::farm {

using process::most_lost_attempts;

/// Which commands may run next, and what became of the others.
class command_graph {
 public:
  enum class state : std::uint8_t { waiting, released, succeeded, failed, skipped, halted };

  struct entry {
    state now = state::waiting;
    bool suspect = false;  ///< One more lost attempt would be its last.
    bool resumed = false;  ///< The result is an earlier run's.
    outcome result;
    std::uint32_t unmet = 0;
    std::uint32_t blocker = 0;  ///< The failure for which it was skipped.
    std::vector<std::uint32_t> dependents;
  };

  struct totals {
    std::size_t succeeded = 0;
    std::size_t failed = 0;
    std::size_t skipped = 0;  ///< With the halted ones.
    std::size_t resumed = 0;

    [[nodiscard]] std::size_t settled() const { return succeeded + failed + skipped; }
  };

  /// `commands` has no cycle and outlives this. `past` is empty or has one item for each command.
  command_graph(const std::vector<command>& commands, const std::vector<history>& past,
                bool redo_failed);

  /// The ready command of the highest priority that has waited longest. Suspects go one at a time,
  /// so that the one that kills its rank does not take another with it.
  std::optional<std::uint32_t> release();

  /// Readies the command's dependents, or skips them all.
  void settle(std::uint32_t position, const outcome& result);

  /// Leaves out a command that was released and has not started.
  void halt(std::uint32_t position);

  /// Leaves out all that wait.
  void halt_waiting();

  [[nodiscard]] const entry& operator[](std::size_t position) const { return entries_[position]; }
  [[nodiscard]] const totals& counts() const { return counts_; }

 private:
  void make_ready(std::uint32_t position);
  void propagate(std::uint32_t position);

  const std::vector<command>& commands_;
  std::vector<entry> entries_;
  std::array<std::deque<std::uint32_t>, 3> ready_;  // By priority.
  std::deque<std::uint32_t> suspects_;
  bool suspect_out_ = false;
  totals counts_;
};

}  // namespace troupe::farm
