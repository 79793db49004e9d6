#include "actors/tasks/process/process.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actors/tasks/process/guardian.hpp"
#include "actors/tasks/process/shell_text.hpp"
#include "base/core/messages.hpp"
#include "base/core/resources.hpp"
#include "base/trace/trace.hpp"

namespace troupe::process {

namespace {

using namespace std::chrono_literals;
using clock = std::chrono::steady_clock;

constexpr auto grace = 2s;  // Between TERM and KILL.
constexpr auto cancellation_check = 100ms;
constexpr auto leftover_check = 5ms;

/// A batch system signals the processes of a job one after another. A command that it has ended is
/// reported this much later, so that by then the job knows that it is being stopped.
constexpr auto signal_spread = 1s;

/// A command waits this long for room while none of the rank's others runs, and so could free some.
constexpr auto patience_without_room = 2s;

/// Commands leave this many file descriptors to the job's own files and connections.
constexpr int spare_descriptors = 16;

std::atomic<int> running_commands = 0;

/// A new descriptor has the lowest free number, which so tells how many are in use.
bool is_among_the_last(int descriptor) {
  rlimit files{};
  return getrlimit(RLIMIT_NOFILE, &files) == 0 &&
         static_cast<rlim_t>(descriptor) + spare_descriptors >= files.rlim_cur;
}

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

/// A shell tells of a child's signal by its exit status.
bool is_stop_signal(const outcome& ended) {
  const int number = ended.why == outcome::cause::signalled ? ended.code
                     : ended.why == outcome::cause::exited  ? ended.code - 128
                                                            : 0;
  return number == SIGTERM || number == SIGUSR1 || number == SIGINT;
}

[[noreturn]] void throw_guardian_died() {
  throw base::machine_error{"the process that starts and guards this rank's commands was killed"};
}

std::atomic<bool> guardian_is_current = false;

std::shared_ptr<guardian> current_guardian() {
  static std::mutex mutex;
  static std::shared_ptr<guardian> latest;
  const std::lock_guard lock{mutex};
  if (!guardian_is_current) {
    latest = std::make_shared<guardian>();
    guardian_is_current = true;
  }
  return latest;
}

/// One command, from the rank's side.
class child {
 public:
  /// Throws `std::system_error`.
  explicit child(const process_order& order) : order_{order}, parent_{current_guardian()} {
    // One at a time, or many could each take some of the last descriptors and none enough.
    static std::mutex starting;
    const std::lock_guard lock{starting};
    std::array<base::descriptor, 3> theirs;
    for (std::size_t each = 0; each < pipes_.size(); ++each) {
      std::array<int, 2> ends{};
      if (pipe2(ends.data(), O_CLOEXEC) != 0)
        throw std::system_error{errno, std::generic_category()};
      pipes_[each] = base::descriptor{ends[0]};
      theirs[each] = base::descriptor{ends[1]};
    }
    if (running_commands > 0 && is_among_the_last(theirs[notices].get()))
      throw std::system_error{EMFILE, std::generic_category()};
    parent_->start(order.shell, order.run, theirs[0].get(), theirs[1].get(), theirs[notices].get());
  }

  child(const child&) = delete;
  child& operator=(const child&) = delete;
  ~child() {
    signal_group(SIGKILL);
    running_commands -= started_ ? 1 : 0;
  }

  process_result finish() {
    while (pipes_[notices] || (!killed_ && signal_group(0))) {
      if (group_ != 0)
        enforce_limits();
      wait_and_read();
    }
    group_ = 0;
    // A process that left the group may hold the pipes for ever, so take only what is there now.
    for (const std::size_t stream : {0U, 1U}) {
      int left = 0;
      if (pipes_[stream] && ioctl(pipes_[stream].get(), FIONREAD, &left) == 0) {
        while (left > 0 && pipes_[stream])
          left -= static_cast<int>(read_output(stream));
      }
    }
    if (is_stop_signal(*ended_) && !order_.cancelled())
      std::this_thread::sleep_for(signal_spread);
    process_result result{*ended_, std::move(output_)};
    if (left_processes_) {
      result.warnings.push_back(fmt::format(
          "a command ended while processes that it had started still ran, and they were killed; "
          "end it with 'wait'{}",
          order_.shell.empty() ? ", or give --shell bash if it has bash's syntax, such as &>"
                               : ""));
    }
    return result;
  }

 private:
  static constexpr std::size_t notices = 2;

  /// Returns whether the group has members. Once it has none, its number may be given to another.
  bool signal_group(int number) {
    if (group_ != 0 && kill(-group_, number) != 0 && errno == ESRCH)
      group_ = 0;
    return group_ != 0;
  }

  void enforce_limits() {
    const clock::time_point now = clock::now();
    if (now >= deadline_ && !terminated_ && !ended_)
      ended_ = outcome{outcome::cause::timed_out};
    if (!terminated_ && (ended_ || order_.cancelled())) {
      terminated_ = true;
      deadline_ = now + grace;
      left_processes_ = signal_group(SIGTERM) && ended_ && ended_->why == outcome::cause::exited;
      signal_group(SIGCONT);
    } else if (now >= deadline_) {
      killed_ = true;
      deadline_ = clock::time_point::max();
      signal_group(SIGKILL);
    }
  }

  void wait_and_read() {
    const clock::duration longest = pipes_[notices] ? cancellation_check : leftover_check;
    const auto wait = std::clamp<clock::duration>(deadline_ - clock::now(), 0s, longest);
    std::array<pollfd, 3> watched{};
    for (std::size_t each = 0; each < watched.size(); ++each)
      watched[each] = {pipes_[each].get(), POLLIN, 0};
    poll(watched.data(), watched.size(),
         static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(wait).count()));
    if (watched[notices].revents != 0)
      read_notice();
    for (const std::size_t stream : {0U, 1U}) {
      if (watched[stream].revents != 0)
        read_output(stream);
    }
  }

  void read_notice() {
    notice told{};
    if (base::read_fully(pipes_[notices].get(), std::as_writable_bytes(std::span{&told, 1}),
                         "the guardian") != sizeof told)
      throw_guardian_died();
    if (told.what == notice::type::started) {
      group_ = told.number;
      started_ = true;
      ++running_commands;
      if (order_.timeout > 0) {
        const std::chrono::duration<double> allowed{order_.timeout};
        deadline_ = clock::now() + std::chrono::ceil<clock::duration>(allowed);
      }
      return;
    }
    pipes_[notices] = base::descriptor{};
    if (ended_)
      return;
    if (told.what == notice::type::refused)
      ended_ = {outcome::cause::not_started, told.number};
    else if (WIFSIGNALED(told.number))
      ended_ = {outcome::cause::signalled, WTERMSIG(told.number)};
    else
      ended_ = {outcome::cause::exited, WEXITSTATUS(told.number)};
  }

  std::size_t read_output(std::size_t stream) {
    std::array<char, std::size_t{64} << 10> bytes;
    const ssize_t count = read(pipes_[stream].get(), bytes.data(), bytes.size());
    if (count == 0 || (count < 0 && errno != EINTR))
      pipes_[stream] = base::descriptor{};
    if (count <= 0)
      return 0;
    output_[stream].append(bytes.data(), static_cast<std::size_t>(count));
    if (output_[0].size() + output_[1].size() >= piece_size)
      order_.overflow(std::exchange(output_, {}));
    return static_cast<std::size_t>(count);
  }

  const process_order& order_;
  std::shared_ptr<guardian> parent_;
  std::array<base::descriptor, 3> pipes_;
  output_piece output_;
  std::optional<outcome> ended_;
  clock::time_point deadline_ = clock::time_point::max();  // For TERM, and after that for KILL.
  pid_t group_ = 0;
  bool started_ = false;
  bool left_processes_ = false;
  bool terminated_ = false;
  bool killed_ = false;
};

process_result try_process(const process_order& order) {
  std::optional<child> running;
  try {
    running.emplace(order);
  } catch (const std::system_error& problem) {
    if (problem.code().value() == EPIPE || problem.code().value() == ECONNRESET)
      throw_guardian_died();
    return {{outcome::cause::not_started, problem.code().value()}, {}};
  }
  return running->finish();
}

bool lacked_room(const outcome& ended) {
  return ended.why == outcome::cause::not_started && base::is_shortage(ended.code);
}

}  // namespace

void renew_guardian() {
  guardian_is_current = false;
}

process_result run_process(const process_order& order) {
  const base::trace::span traced{base::trace::enclosing, base::trace::activity::command, order.run};
  process_result result = try_process(order);
  for (clock::time_point last_hope = clock::now();
       lacked_room(result.ended) && !order.cancelled();) {
    if (running_commands > 0)
      last_hope = clock::now();
    else if (clock::now() - last_hope > patience_without_room)
      break;
    std::this_thread::sleep_for(20ms);
    result = try_process(order);
  }
  if (const int code = result.ended.code; result.ended.why == outcome::cause::not_started &&
                                          !order.shell.empty() &&
                                          (code == ENOENT || code == EACCES)) {
    base::refuse({}, "cannot run the shell {}: {}", base::quote(order.shell),
                 std::generic_category().message(code));
  }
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
