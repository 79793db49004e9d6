#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <troupe/error.hpp>
#include <troupe/pool.hpp>

namespace troupe::farm {

/// Linux passes no longer argument to `sh -c`.
inline constexpr std::size_t longest_command = (std::size_t{128} << 10) - 1;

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
  priority level = priority::normal;
};

struct command_list {
  std::string file;  ///< What the commands' lines count in.
  std::vector<command> commands;
};

/// How one attempt at a command ended. Journals store these numbers.
struct outcome {
  enum class cause : std::uint8_t {
    exited = 0,     ///< `code` is the exit status.
    signalled = 1,  ///< `code` is the signal.
    timed_out = 2,
    not_started = 3,  ///< `code` is an `errno`.
    given_up = 4,     ///< `code` jobs ended while it ran.
  };

  cause why = cause::exited;
  std::int32_t code = 0;

  [[nodiscard]] bool succeeded() const { return why == cause::exited && code == 0; }

  void serialize(auto& archive) {
    archive(why, code);
  }
};

/// A phrase such as "exit status 3".
std::string describe(const outcome& ended);

/// The command's name, or else its text, on one line of bounded length.
std::string label(const command& shown);

/// Throws `input_error` if no shell could be given this text.
void check_text(std::string_view run, const place& where);

}  // namespace troupe::farm
