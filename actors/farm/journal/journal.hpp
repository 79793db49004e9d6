#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "actors/farm/commands/command.hpp"
#include "base/files/record_file.hpp"

namespace troupe::farm {

/// What identifies a command across runs: its name, its text, and how many like it come before.
using command_key = std::array<std::uint64_t, 2>;

std::vector<command_key> keys_of(const std::vector<command>& commands);

/// What earlier runs recorded about one command.
struct history {
  std::optional<outcome> result;
  int lost_attempts = 0;  ///< The latest attempts that began and never ended.
};

struct key_hash {
  std::size_t operator()(const command_key& key) const noexcept { return key[0]; }
};

using history_map = std::unordered_map<command_key, history, key_hash>;

/// An append-only record of attempts and results, locked while this object lives.
/// docs/reference/formats.md has the layout.
class journal {
 public:
  /// Opens or creates the file. Throws `input_error`, with the file untouched, if it is in use, is
  /// damaged, is no journal, or has records though `resume` is false.
  journal(std::string path, bool resume);

  /// Hands over what the file held when it was opened.
  history_map take_histories() { return std::move(histories_); }

  /// What the user should know about the opening, one line each.
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

  /// Once one of these returns, the record survives the death of the process. They throw `error`.
  void started(const command_key& key) { append(key, event::started, {}); }
  void ended(const command_key& key, const outcome& how) { append(key, event::ended, how); }
  void settled(const command_key& key, const outcome& how) { append(key, event::settled, how); }

  /// Takes back the latest `started`, so that the attempt does not count as lost.
  void withdrawn(const command_key& key) { append(key, event::withdrawn, {}); }

  /// Makes the records survive the death of the machine. Any thread may call this.
  void sync() const { file_.sync(); }

 private:
  enum class event : std::uint8_t { started = 1, ended = 2, settled = 3, withdrawn = 4 };
  struct record;

  void take(const record& read);
  void append(const command_key& key, event what, const outcome& how);

  base::record_file file_;
  history_map histories_;
  std::vector<std::string> warnings_;
};

}  // namespace troupe::farm
