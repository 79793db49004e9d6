#include "actors/farm/actors/printer.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

namespace troupe::farm {

namespace {

using jobs::clock_time;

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

std::string summary_line(const farm_status& now) {
  const auto& [succeeded, failed, skipped, resumed] = now.counts;
  return fmt::format("{} succeeded, {} failed, {} skipped in {}{}", succeeded, failed, skipped,
                     clock_time(now.seconds),
                     resumed > 0 ? fmt::format("; {} from the journal", resumed) : "");
}

/// Empty for a command that neither failed nor was skipped.
std::string failure_line(const command_list& list, const command_graph& results,
                         std::size_t position) {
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

void printer::print_output(std::string_view text) {
  status_.clear();
  host_.print(text);
  output_unterminated_ = text.back() != '\n';
}

void printer::print_errors(std::string_view text) {
  status_.clear();
  host_.log(text);
  errors_unterminated_ = text.back() != '\n';
}

void printer::say(const std::string& line) {
  if (!quiet_)
    write_line(line);
}

void printer::show_progress(const farm_status& now) {
  // The bar would overwrite a line that a command left open.
  if (quiet_ || (status_.on_terminal() && (output_unterminated_ || errors_unterminated_)))
    return;
  const auto total = static_cast<double>(std::max<std::size_t>(now.total, 1));
  status_.show(progress_line(now), now.seconds, static_cast<double>(now.counts.settled()) / total);
}

void printer::conclude(const command_list& list, const command_graph& results,
                       const farm_status& now) {
  for (std::size_t each = 0; each < list.commands.size(); ++each) {
    if (const std::string line = failure_line(list, results, each); !line.empty())
      write_line(line);
  }
  say(summary_line(now));
}

void printer::write_line(const std::string& line) {
  status_.clear();
  write(line + '\n');
}

void printer::write(const std::string& text) {
  host_.log(std::exchange(errors_unterminated_, false) ? '\n' + text : text);
}

}  // namespace troupe::farm
