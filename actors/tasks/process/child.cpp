#include "actors/tasks/process/child.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <mutex>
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

#include "base/core/resources.hpp"

namespace troupe::process {

namespace {

using namespace std::chrono_literals;

constexpr auto grace = 2s;  // Between TERM and KILL.
constexpr auto cancellation_check = 100ms;
constexpr auto leftover_check = 5ms;

/// A batch system signals the processes of a job one after another. A command that it has ended is
/// reported this much later, so that by then the job knows that it is being stopped.
constexpr auto signal_spread = 1s;

/// Commands leave this many file descriptors to the job's own files and connections.
constexpr int spare_descriptors = 16;

std::atomic<int> running_commands = 0;

/// A new descriptor has the lowest free number, which so tells how many are in use.
bool is_among_the_last(int descriptor) {
  rlimit files{};
  return getrlimit(RLIMIT_NOFILE, &files) == 0 &&
         static_cast<rlim_t>(descriptor) + spare_descriptors >= files.rlim_cur;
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

void open_pipe(base::descriptor& reading, base::descriptor& writing) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    throw std::system_error{errno, std::generic_category()};
  reading = base::descriptor{ends[0]};
  writing = base::descriptor{ends[1]};
}

}  // namespace

void renew_guardian() {
  guardian_is_current = false;
}

child::child(const process_order& order, bool with_input)
    : order_{order}, parent_{current_guardian()} {
  // One at a time, or many could each take some of the last descriptors and none enough.
  static std::mutex starting;
  const std::lock_guard lock{starting};
  if (with_input) {
    open_pipe(its_input_, input_);
    fcntl(input_.get(), F_SETFL, O_NONBLOCK);
  }
  std::array<base::descriptor, 3> theirs;
  for (std::size_t each = 0; each < pipes_.size(); ++each)
    open_pipe(pipes_[each], theirs[each]);
  if (any_running() && is_among_the_last(theirs[notices].get()))
    throw std::system_error{EMFILE, std::generic_category()};
  try {
    parent_->start(order, theirs[0].get(), theirs[1].get(), theirs[notices].get(),
                   its_input_.get());
  } catch (const std::system_error& problem) {
    if (problem.code().value() == EPIPE || problem.code().value() == ECONNRESET)
      throw_guardian_died();
    throw;
  }
}

child::~child() {
  signal_group(SIGKILL);
  running_commands -= started_ ? 1 : 0;
}

bool child::any_running() {
  return running_commands > 0;
}

std::size_t child::unread() const {
  int in_pipe = 0;
  ioctl(its_input_.get(), FIONREAD, &in_pipe);
  return unsent_.size() + static_cast<std::size_t>(in_pipe);
}

void child::set_timeout(double seconds) {
  const std::chrono::duration<double> allowed{seconds};
  deadline_ = seconds > 0 ? clock::now() + std::chrono::ceil<clock::duration>(allowed)
                          : clock::time_point::max();
}

bool child::run_until(const std::function<bool()>& done) {
  while (!done()) {
    if (group_ != 0)
      enforce_limits();
    if (!pipes_[notices] || terminated_)
      return false;
    wait_and_read();
  }
  return true;
}

process_result child::finish() {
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
        order_.shell.empty() ? ", or give --shell bash if it has bash's syntax, such as &>" : ""));
  }
  return result;
}

/// Returns whether the group has members. Once it has none, its number may be given to another.
bool child::signal_group(int number) {
  if (group_ != 0 && kill(-group_, number) != 0 && errno == ESRCH)
    group_ = 0;
  return group_ != 0;
}

void child::enforce_limits() {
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

void child::wait_and_read() {
  const clock::duration longest = pipes_[notices] ? cancellation_check : leftover_check;
  const auto wait = std::clamp<clock::duration>(deadline_ - clock::now(), 0s, longest);
  std::array<pollfd, 4> watched{};
  for (std::size_t each = 0; each < pipes_.size(); ++each)
    watched[each] = {pipes_[each].get(), POLLIN, 0};
  watched.back() = {unsent_.empty() ? -1 : input_.get(), POLLOUT, 0};
  poll(watched.data(), watched.size(),
       static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(wait).count()));
  if (watched.back().revents != 0) {
    const ssize_t count = write(input_.get(), unsent_.data(), unsent_.size());
    unsent_.erase(0, static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
  if (watched[notices].revents != 0)
    read_notice();
  for (const std::size_t stream : {0U, 1U}) {
    if (watched[stream].revents != 0)
      read_output(stream);
  }
}

void child::read_notice() {
  notice told{};
  if (base::read_fully(pipes_[notices].get(), std::as_writable_bytes(std::span{&told, 1}),
                       "the guardian") != sizeof told)
    throw_guardian_died();
  if (told.what == notice::type::started) {
    group_ = told.number;
    started_ = true;
    ++running_commands;
    set_timeout(order_.timeout);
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

std::size_t child::read_output(std::size_t stream) {
  std::array<char, std::size_t{64} << 10> bytes;
  const ssize_t count = read(pipes_[stream].get(), bytes.data(), bytes.size());
  if (count == 0 || (count < 0 && errno != EINTR))
    pipes_[stream] = base::descriptor{};
  if (count <= 0)
    return 0;
  output_[stream].append(bytes.data(), static_cast<std::size_t>(count));
  if (order_.eager && stream == 0)
    order_.overflow({std::exchange(output_[0], {}), {}});
  else if (output_[0].size() + output_[1].size() >= piece_size)
    order_.overflow(std::exchange(output_, {}));
  return static_cast<std::size_t>(count);
}

}  // namespace troupe::process
