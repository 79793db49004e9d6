#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace troupe::jobs {

/// Such as `0:30` or `1:02:03`.
inline std::string clock_time(double seconds) {
  const long long whole = std::llround(seconds);
  if (whole < 3600)
    return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

/// An actor's progress on standard error. A terminal gets one line that is redrawn. Anything else
/// gets lines that thin out to one a minute.
class status_line {
 public:
  explicit status_line(std::function<void(const std::string&)> write) : write_{std::move(write)} {}

  /// `seconds` count from the actor's start. With the share that is `done`, a terminal gets a bar.
  void show(const std::string& line, double seconds, std::optional<double> done = {}) {
    if (!terminal_) {
      if (seconds >= next_line_) {
        write_(line + '\n');
        next_line_ = seconds + std::min(seconds, 60.0);
      }
      return;
    }
    constexpr std::size_t bar_width = 24;
    winsize size{};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    const std::size_t room = size.ws_col > 0 ? size.ws_col - 1 : 79;  // So that it never wraps.
    const std::string filled(static_cast<std::size_t>(done.value_or(0) * bar_width), '#');
    const std::string bar = fmt::format("[{:-<{}}] {}", filled, bar_width, line);
    write_(fmt::format("\r{:.{}}\033[K", done && bar.size() <= room ? bar : line, room));
    shown_ = true;
  }

  /// Call this before writing other text.
  void clear() {
    if (std::exchange(shown_, false))
      write_("\r\033[K");
  }

  [[nodiscard]] bool on_terminal() const { return terminal_; }

 private:
  std::function<void(const std::string&)> write_;
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  bool shown_ = false;
  double next_line_ = 2;
};

}  // namespace troupe::jobs
