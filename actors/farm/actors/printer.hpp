#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <troupe/runtime.hpp>

#include "actors/farm/commands/command_graph.hpp"
#include "actors/job/run/status_line.hpp"

namespace troupe::farm {

struct farm_status {
  command_graph::totals counts;
  std::size_t total = 0;
  std::size_t ran = 0;  ///< Commands that this run has finished, which set the pace.
  double seconds = 0;
};

/// Shares standard output and standard error between the commands' output and the farm's own
/// lines. Calls block while a stream is full. One thread at a time may use it.
class printer {
 public:
  printer(const runtime& host, bool quiet) : host_{host}, quiet_{quiet} {}

  /// These two take a piece of a command's output that is not empty.
  void print_output(std::string_view text);
  void print_errors(std::string_view text);

  /// One line, unless the job is quiet.
  void say(const std::string& line);

  void warn(const std::string& line) { write_line("troupe: warning: " + line); }

  /// Redraws the bar on a terminal. Elsewhere it prints a line if one is due.
  void show_progress(const farm_status& now);

  /// Lists the failed and skipped commands, and sums up.
  void conclude(const command_list& list, const command_graph& results, const farm_status& now);

  [[nodiscard]] bool output_unterminated() const { return output_unterminated_; }

 private:
  void write_line(const std::string& line);
  void write(const std::string& text);

  const runtime& host_;
  bool quiet_;
  jobs::status_line status_{[this](const std::string& text) { write(text); }};
  bool output_unterminated_ = false;
  bool errors_unterminated_ = false;
};

}  // namespace troupe::farm
