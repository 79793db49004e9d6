// The program that starts a rank's commands. process/guardian.hpp has the rank's side.

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>
#include <vector>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actors/tasks/guardian/protocol.hpp"
#include "base/system/helpers.hpp"

namespace troupe::process {

namespace {

void notify(int pipe, notice::type what, int number) {
  const notice written{what, number};
  // This fails only if the rank no longer cares.
  [[maybe_unused]] const ssize_t count = write(pipe, &written, sizeof written);
}

class service {
 public:
  service() : request_(longest_request), words_(longest_simple), waiting_(most_descriptors) {}

  /// All signals are blocked, and stay so: the one that ends a job must spare the guardian.
  void run() {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    fcntl(rank, F_SETFD, FD_CLOEXEC);
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    const int deaths = signalfd(-1, &wanted, SFD_CLOEXEC);
    std::array<pollfd, 2> watched{{{rank, POLLIN, 0}, {deaths, POLLIN, 0}}};
    while (deaths >= 0) {
      if (poll(watched.data(), watched.size(), -1) < 0 && errno != EINTR)
        break;
      if (signalfd_siginfo info; watched[1].revents != 0 && read(deaths, &info, sizeof info) > 0)
        reap();
      if ((watched[0].revents & POLLHUP) != 0 || (watched[0].revents != 0 && !serve()))
        break;
    }
    kill_everything();
  }

 private:
  static constexpr int rank = base::passed_descriptor;  // A socket.
  static constexpr int most_descriptors = 1 << 14;

  /// Starts one command. Returns false if the rank is gone.
  bool serve() {
    envelope in{request_.data(), request_.size()};
    const ssize_t size = recvmsg(rank, &in.header, MSG_CMSG_CLOEXEC);
    if (size <= 0)
      return false;
    pipe_ends ends{-1, -1, -1, -1};
    if (const cmsghdr* passed = CMSG_FIRSTHDR(&in.header))
      std::memcpy(ends.data(), CMSG_DATA(passed), passed->cmsg_len - CMSG_LEN(0));
    std::size_t count = 0;
    shell_ = read_variables();
    command_ = shell_ + std::strlen(shell_) + 1;
    for (char* word = command_; (word += std::strlen(word) + 1) < request_.data() + size;)
      words_[count++] = word;
    words_[count] = nullptr;

    const int notices = ends[2];
    errno = EMFILE;
    const bool whole = (in.header.msg_flags & MSG_CTRUNC) == 0;
    const pid_t child = whole && notices >= 0 && notices < most_descriptors ? spawn(ends) : -1;
    if (child > 0) {
      waiting_[notices] = child;
      highest_ = std::max(highest_, notices);
    } else {
      notify(notices, notice::type::refused, errno);
      close(notices);
    }
    close(ends[0]);
    close(ends[1]);
    if (ends[3] >= 0)
      close(ends[3]);
    return true;
  }

  /// Makes the command's environment, and returns the rest of the request.
  char* read_variables() {
    environment_.clear();
    for (char** entry = environ; *entry != nullptr; ++entry)
      environment_.push_back(*entry);
    char* next = request_.data();
    for (; *next != '\0'; next += std::strlen(next) + 1) {
      const std::size_t name = std::strcspn(next, "=") + 1;
      std::erase_if(environment_,
                    [&](const char* old) { return std::strncmp(old, next, name) == 0; });
      environment_.push_back(next);
    }
    environment_.push_back(nullptr);
    return next + 1;
  }

  /// `posix_spawn` cannot ask for a signal at the parent's death.
  [[gnu::noinline]] pid_t spawn(const pipe_ends& ends) {
    const pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions)
    if (child == 0)
      become_command(ends);
    return child;
  }

  /// AddressSanitizer would leave its marks on the stack that the parent goes on to use.
  [[noreturn, gnu::noinline, gnu::no_sanitize_address]] void become_command(const pipe_ends& ends) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    notify(ends[2], notice::type::started, getpid());
    dup2(ends[0], STDOUT_FILENO);
    dup2(ends[1], STDERR_FILENO);
    if (ends[3] >= 0)
      dup2(ends[3], STDIN_FILENO);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    // If this fails, the shell gives the usual message and status.
    if (words_[0] != nullptr)
      execvpe(words_[0], words_.data(), environment_.data());
    const char* const shell = *shell_ != '\0' ? shell_ : nullptr;
    const std::array<const char*, 5> call{shell != nullptr ? shell : "sh", "-c", "--", command_,
                                          nullptr};
    execvpe(shell != nullptr ? shell : usual_shell, const_cast<char* const*>(call.data()),
            environment_.data());
    notify(ends[2], notice::type::refused, errno);
    _exit(127);
  }

  void reap() {
    int status = 0;
    for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
      for (int notices = 0; notices <= highest_; ++notices) {
        if (waiting_[notices] != child)
          continue;
        waiting_[notices] = 0;
        // Dead members of its group must not pass for processes that it left running.
        while (waitpid(-child, nullptr, WNOHANG) > 0) {
        }
        notify(notices, notice::type::ended, status);
        close(notices);
      }
    }
  }

  void kill_everything() {
    // An interrupted job's commands get a moment to clean up.
    for (int round = 0; round < 50 && signal_groups(round == 0 ? SIGTERM : 0); ++round) {
      poll(nullptr, 0, 10);
      has_children();
    }
    signal_groups(SIGKILL);
    // Each death hands that process's children to the guardian. The rounds are limited, since a
    // process can be stuck in the kernel or belong to another user.
    for (int round = 0; round < 2000 && has_children() && kill_children(); ++round)
      poll(nullptr, 0, 1);
  }

  /// Returns whether any command's group is left, and forgets the others.
  bool signal_groups(int number) {
    bool any = false;
    for (int notices = 0; notices <= highest_; ++notices) {
      if (waiting_[notices] != 0 && kill(-waiting_[notices], number) != 0)
        waiting_[notices] = 0;
      any = any || waiting_[notices] != 0;
    }
    return any;
  }

  /// Reaps the dead ones first.
  static bool has_children() {
    pid_t reaped = 0;
    while ((reaped = waitpid(-1, nullptr, WNOHANG)) > 0) {
    }
    return reaped == 0;
  }

  /// Returns false if the kernel does not list them.
  static bool kill_children() {
    std::ifstream list{"/proc/thread-self/children"};
    for (pid_t child = 0; list >> child;)
      kill(child, SIGKILL);
    return list.is_open();
  }

  std::vector<char> request_;
  char* shell_ = nullptr;  // In the request, as are the command and the words.
  char* command_ = nullptr;
  std::vector<char*> environment_;
  std::vector<char*> words_;
  std::vector<pid_t> waiting_;  // The live commands, by the descriptor for their notices.
  int highest_ = 0;
};

}  // namespace

}  // namespace troupe::process

int main() {
  troupe::process::service{}.run();
}
