#pragma once

#include <functional>
#include <optional>
#include <string>

#include <unistd.h>

namespace troupe::jobs {

/// An actor's progress on standard error. A terminal gets one line that is redrawn. Anything else
/// gets lines that thin out to one a minute.
class status_line {
 public:
  explicit status_line(std::function<void(const std::string&)> write) : write_{std::move(write)} {}

  /// `seconds` count from the actor's start. With the share that is `done`, a terminal gets a bar.
  void show(const std::string& line, double seconds, std::optional<double> done = {});

  /// Call this before writing other text.
  void clear();

  [[nodiscard]] bool on_terminal() const { return terminal_; }

 private:
  std::function<void(const std::string&)> write_;
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  bool shown_ = false;
  double next_line_ = 2;
};

}  // namespace troupe::jobs
