#include "cluster/launch/launcher.hpp"

#include <sstream>
#include <system_error>
#include <thread>

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <troupe/error.hpp>

#include "base/files/file.hpp"
#include "base/system/helpers.hpp"

namespace troupe::cluster {

namespace {

/// Gives mpirun 6 s, where an orderly abort takes up to 2. The passed descriptor is its folder in
/// /proc, which unlike its number cannot come to mean another process. At this stage, SIGTERM
/// makes Open MPI 4.1 crash.
constexpr const char* mpirun_watcher = R"(
  pauses=0
  while [ -e /proc/$$/fd/3/stat ]; do
    [ $((pauses += 1)) -le 60 ] || { kill -KILL "$0"; exit; }
    sleep 0.1
  done)";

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
  const base::descriptor folder{
      open(fmt::format("/proc/{}", mpirun).c_str(), O_DIRECTORY | O_CLOEXEC)};
  try {
    base::start_helper({"/bin/sh", "-c", mpirun_watcher, std::to_string(mpirun)},
                       {"PATH=/usr/bin:/bin"}, folder.get());
  } catch (const std::system_error&) {
    return;  // The job ends all the same, though mpirun may linger.
  }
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
