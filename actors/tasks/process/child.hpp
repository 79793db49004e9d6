#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "actors/tasks/process/guardian.hpp"
#include "actors/tasks/process/process.hpp"

namespace troupe::process {

using clock = std::chrono::steady_clock;

/// One running command, from the rank's side. One thread at a time. Members that wait throw
/// `machine_error` if the guardian has died.
class child {
 public:
  /// Starts the command. The order must outlive this. Throws `std::system_error`.
  explicit child(const process_order& order, bool with_input = false);
  child(const child&) = delete;
  child& operator=(const child&) = delete;

  /// Kills what is left of it.
  ~child();

  /// Whether this rank has any command running.
  static bool any_running();

  /// Queues text for its standard input, which is written while one of the calls below waits.
  void send(std::string_view text) { unsent_ += text; }

  /// The bytes that were sent and that it has not read.
  [[nodiscard]] std::size_t unread() const;

  void close_input() { input_ = base::descriptor{}; }

  /// From now on it has so many seconds, or with 0 any time.
  void set_timeout(double seconds);

  /// Passes its output on until `done` holds, and returns true. Returns false if it has ended or is
  /// being stopped, and then `finish` tells how.
  bool run_until(const std::function<bool()>& done);

  /// Blocks until its process group is gone.
  process_result finish();

 private:
  static constexpr std::size_t notices = 2;

  bool signal_group(int number);
  void enforce_limits();
  void wait_and_read();
  void read_notice();
  std::size_t read_output(std::size_t stream);

  const process_order& order_;
  std::shared_ptr<guardian> parent_;
  std::array<base::descriptor, 3> pipes_;
  base::descriptor input_;
  base::descriptor its_input_;  // While this end is open too, no write can raise SIGPIPE.
  std::string unsent_;
  output_piece output_;
  std::optional<outcome> ended_;
  clock::time_point deadline_ = clock::time_point::max();  // For TERM, and after that for KILL.
  pid_t group_ = 0;
  bool started_ = false;
  bool left_processes_ = false;
  bool terminated_ = false;
  bool killed_ = false;
};

}  // namespace troupe::process
