#include "actors/farm/actors/printer.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace troupe::farm {

namespace {

std::string clock_time(double seconds) {
  const long long whole = std::llround(seconds);
  if (whole < 3600)
    return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

/// Such as "40/100 done, 2 failed, 0:20 elapsed, 0:30 left".
std::string progress_line(const farm_status& now) {
  std::string line = fmt::format("{}/{} done", now.counts.settled(), now.total);
  if (now.counts.failed > 0)
    line += fmt::format(", {} failed", now.counts.failed);
  line += fmt::format(", {} elapsed", clock_time(now.seconds));
  if (now.ran > 0) {
    const auto left = static_cast<double>(now.total - now.counts.settled());
    line += fmt::format(", {} left", clock_time(left * now.seconds / static_cast<double>(now.ran)));
  }
  return line;
}

/// A bar and that line, narrower than `columns` so that a terminal never wraps it.
std::string progress_bar(const farm_status& now, std::size_t columns) {
  constexpr std::size_t width = 24;
  const std::size_t filled = width * now.counts.settled() / std::max<std::size_t>(now.total, 1);
  const std::string line = progress_line(now);
  const std::string bar = fmt::format("[{:-<{}}] {}", std::string(filled, '#'), width, line);
  return bar.size() < columns ? bar : line.substr(0, columns - 1);
}

std::string summary_line(const farm_status& now) {
  const auto& [succeeded, failed, skipped, resumed] = now.counts;
  return fmt::format("{} succeeded, {} failed, {} skipped in {}{}", succeeded, failed, skipped,
                     clock_time(now.seconds),
                     resumed > 0 ? fmt::format("; {} from the journal", resumed) : "");
}

/// Empty for a command that neither failed nor was skipped.
std::string failure_line(const command_list& list, const command_graph& results, std::size_t position) {
  const command_graph::entry& entry = results[position];
  std::string cause;
  if (entry.now == command_graph::state::failed)
    cause = describe(entry.result) + (entry.resumed ? " in an earlier run" : "");
  else if (entry.now == command_graph::state::skipped)
    cause = fmt::format("skipped, since {} failed", label(list.commands[entry.blocker]));
  else
    return {};
  const command& shown = list.commands[position];
  const place where{shown.line != 0 ? list.file : "", shown.line};
  return where.describe(fmt::format("{}: {}", cause, label(shown)));
}

}  // namespace

printer::printer(const runtime& host, bool quiet)
    : host_{host}, quiet_{quiet}, terminal_{isatty(STDERR_FILENO) != 0} {}

void printer::print_output(std::string_view text) {
  clear_bar();
  host_.print(text);
  output_unterminated_ = text.back() != '\n';
}

void printer::print_errors(std::string_view text) {
  clear_bar();
  host_.log(text);
  errors_unterminated_ = text.back() != '\n';
}

void printer::say(const std::string& line) {
  if (!quiet_)
    write_line(line);
}

void printer::show_progress(const farm_status& now) {
  if (!terminal_ && now.seconds >= next_line_) {
    say(progress_line(now));
    next_line_ = now.seconds + std::min(now.seconds, 60.0);
  }
  // The bar would overwrite a line that a command left open.
  if (quiet_ || !terminal_ || output_unterminated_ || errors_unterminated_)
    return;
  winsize size{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  host_.log(fmt::format("\r{}\033[K", progress_bar(now, size.ws_col > 0 ? size.ws_col : 80)));
  bar_shown_ = true;
}

void printer::conclude(const command_list& list, const command_graph& results, const farm_status& now) {
  for (std::size_t each = 0; each < list.commands.size(); ++each) {
    if (const std::string line = failure_line(list, results, each); !line.empty())
      write_line(line);
  }
  say(summary_line(now));
}

void printer::write_line(const std::string& line) {
  clear_bar();
  host_.log(fmt::format("{}{}\n", std::exchange(errors_unterminated_, false) ? "\n" : "", line));
}

void printer::clear_bar() {
  if (std::exchange(bar_shown_, false))
    host_.log("\r\033[K");
}

}  // namespace troupe::farm
