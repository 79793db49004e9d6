#include "actors/tasks/process/process.hpp"

#include <cerrno>
#include <chrono>
#include <filesystem>
#include <optional>
#include <system_error>
#include <thread>

#include <fmt/format.h>
#include <unistd.h>

#include "actors/tasks/process/child.hpp"
#include "actors/tasks/process/shell_text.hpp"
#include "base/core/messages.hpp"
#include "base/core/resources.hpp"
#include "base/trace/trace.hpp"

namespace troupe::process {

namespace {

using namespace std::chrono_literals;

/// A command waits this long for room while none of the rank's others runs, and so could free some.
constexpr auto patience_without_room = 2s;

/// One of the functions that bash has exported to this process, if the usual shell drops those.
std::string dropped_function() {
  constexpr std::string_view prefix = "BASH_FUNC_";
  std::string name;
  for (char** entry = environ; *entry != nullptr && name != "module"; ++entry) {
    if (const std::string_view text = *entry; text.starts_with(prefix))
      name = text.substr(prefix.size(), text.find_first_of("%(=") - prefix.size());
  }
  std::error_code ignored;
  return name.empty() || std::filesystem::canonical(usual_shell, ignored).filename() == "bash"
             ? ""
             : name;
}

/// Whether the command may have missed an exported function. A script can do so and still succeed.
bool may_lack_function(const process_order& order, const process_result& result) {
  constexpr int not_found = 127;
  const outcome& ended = result.ended;
  if (!order.shell.empty() || ended.why != outcome::cause::exited)
    return false;
  return ended.code == not_found ||
         ((ended.code != 0 || result.rest[1].find("not found") != std::string::npos) &&
          simple_words(order.run).empty());
}

process_result try_process(const process_order& order) {
  std::optional<child> running;
  try {
    running.emplace(order);
  } catch (const std::system_error& problem) {
    return {{outcome::cause::not_started, problem.code().value()}, {}};
  }
  return running->finish();
}

bool lacked_room(const outcome& ended) {
  return ended.why == outcome::cause::not_started && base::is_shortage(ended.code);
}

}  // namespace

void refuse_missing_shell(const process_order& order, const outcome& ended) {
  if (ended.why == outcome::cause::not_started && !order.shell.empty() &&
      (ended.code == ENOENT || ended.code == EACCES)) {
    base::refuse({}, "cannot run the shell {}: {}", base::quote(order.shell),
                 std::generic_category().message(ended.code));
  }
}

process_result run_process(const process_order& order) {
  const base::trace::span traced{base::trace::enclosing, base::trace::activity::command, order.run};
  process_result result = try_process(order);
  for (clock::time_point last_hope = clock::now();
       lacked_room(result.ended) && !order.cancelled();) {
    if (child::any_running())
      last_hope = clock::now();
    else if (clock::now() - last_hope > patience_without_room)
      break;
    std::this_thread::sleep_for(20ms);
    result = try_process(order);
  }
  refuse_missing_shell(order, result.ended);
  if (const std::string name = may_lack_function(order, result) ? dropped_function() : "";
      !name.empty()) {
    result.warnings.push_back(
        fmt::format("sh does not pass on the functions that bash exports, such as {}; if a command "
                    "needs one, give --shell bash",
                    base::quote(name)));
  }
  return result;
}

}  // namespace troupe::process
