#include "cluster/launch/launcher.hpp"

#include <csignal>
#include <sstream>
#include <thread>

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <troupe/error.hpp>

#include "base/files/file.hpp"

namespace troupe::cluster {

namespace {

constexpr int pause_in_milliseconds = 100;
constexpr int most_pauses = 60;  // An orderly abort takes mpirun up to 2 s.

/// The nearest ancestor that is mpirun, or 0. A rank behind a daemon belongs to none on this host.
pid_t find_mpirun() {
  for (pid_t process = getppid(); process > 1;) {
    const std::string status =
        base::try_read_text(fmt::format("/proc/{}/stat", process)).value_or("");
    const std::size_t open = status.find('(');
    const std::size_t close = status.rfind(')');
    if (close == std::string::npos)
      return 0;
    const std::string name = status.substr(open + 1, close - open - 1);
    if (name.starts_with("mpirun") || name.starts_with("mpiexec") || name == "orterun" ||
        name == "prterun")
      return process;
    char state = 0;
    if (name == "orted" || name == "prted" ||
        !(std::istringstream{status.substr(close + 1)} >> state >> process))
      return 0;
  }
  return 0;
}

}  // namespace

void ensure_mpirun_exits() {
  const pid_t mpirun = find_mpirun();
  if (mpirun == 0)
    return;
  // Unlike the number, the open folder cannot come to mean another process.
  const base::descriptor folder{
      open(fmt::format("/proc/{}", mpirun).c_str(), O_DIRECTORY | O_CLOEXEC)};
  const pid_t watcher = folder ? fork() : -1;
  if (watcher < 0)
    return;
  // mpirun kills a rank's process group, and waits for its pipes to close. Both sides move the
  // watcher out of that group, since on a busy host it may not run before the rank aborts.
  setpgid(watcher, 0);
  if (watcher > 0)
    return;
  dup2(folder.get(), STDIN_FILENO);
  base::close_from(STDIN_FILENO + 1);
  for (int pauses = 0; faccessat(STDIN_FILENO, "stat", F_OK, 0) == 0; ++pauses) {
    if (pauses == most_pauses) {
      kill(mpirun, SIGKILL);  // At this stage, SIGTERM makes Open MPI 4.1 crash.
      break;
    }
    poll(nullptr, 0, pause_in_milliseconds);
  }
  _exit(0);
}

void print_fatal_error(const std::string& text) {
  const std::string line = "troupe: " + text + '\n';
  pollfd errors{STDERR_FILENO, POLLOUT, 0};
  if (::poll(&errors, 1, 1000) > 0)
    std::ignore = write(STDERR_FILENO, line.data(), line.size());
}

void exit_as_failed() {
  std::_Exit(static_cast<int>(exit_status::failed));
}

void limit_time_to_exit(int rank, std::chrono::duration<double> patience) {
  std::thread{[rank, patience] {
    using seconds = std::chrono::duration<double>;
    const seconds interval = std::min(patience / 10, seconds{1});
    // Lower ranks go first, so that the launcher ends the others before they repeat the message.
    const seconds limit = patience + seconds{3} * std::min(rank, 2);
    for (seconds waited{}; waited < limit; waited += interval)
      std::this_thread::sleep_for(interval);
    print_fatal_error(
        fmt::format("the job is over, but rank {} has waited {:g} s for the other ranks to exit; "
                    "one of them is stopped or cut off",
                    rank, limit.count()));
    ensure_mpirun_exits();
    exit_as_failed();
  }}.detach();
}

}  // namespace troupe::cluster
