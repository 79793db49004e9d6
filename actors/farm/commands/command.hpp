#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <troupe/error.hpp>
#include <troupe/pool.hpp>

#include "actors/tasks/process/attempt.hpp"

namespace troupe::farm {

using process::outcome;

/// The farm keeps every command in memory, so these bound it.
inline constexpr std::size_t most_commands = 10'000'000;
inline constexpr std::size_t most_text = std::size_t{2} << 30;

struct command {
  std::string run;
  std::string name{};
  std::vector<std::uint32_t> after{};  ///< Positions of the commands that must succeed first.
  std::uint64_t line = 0;              ///< Where the user wrote it, or 0.
  double timeout = 0;                  ///< Seconds, or 0 for no limit.
  unsigned cores = 1;
  float gpus = 0;
  priority level = priority::normal;
};

struct command_list {
  std::string file;  ///< What the commands' lines count in.
  std::vector<command> commands;
  std::vector<std::string> warnings{};
};

/// The command's name, or else its text, on one line of bounded length.
std::string label(const command& shown);

/// The commands of a job file's `command` tables, over `defaults`. Throws `input_error`, also for
/// a dependency that is unknown or part of a cycle.
command_list read_tables(const value::list& tables, const command& defaults);

}  // namespace troupe::farm
