#include "actors/job/run/status_line.hpp"

#include <utility>

#include <fmt/format.h>
#include <sys/ioctl.h>

namespace troupe::jobs {

void status_line::show(const std::string& line, double seconds, std::optional<double> done) {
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

void status_line::clear() {
  if (std::exchange(shown_, false))
    write_("\r\033[K");
}

}  // namespace troupe::jobs
