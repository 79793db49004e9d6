#include "actors/tasks/process/guardian.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstring>
#include <system_error>
#include <vector>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actors/tasks/process/attempt.hpp"
#include "actors/tasks/process/shell_text.hpp"

namespace troupe::process {

namespace {

/// A request is the shell, or nothing for the usual one, the command and then, if it is simple and
/// no longer than this, its words. Each ends in NUL.
constexpr std::size_t longest_simple = longest_command / 4;
constexpr std::size_t longest_request = PATH_MAX + longest_command + 1;

/// Standard output, standard error, the notices and, if there is one, standard input.
using pipe_ends = std::array<int, 4>;

/// One request and its descriptors, as `sendmsg` and `recvmsg` take them.
struct envelope {
  envelope(char* text, std::size_t size) : bytes{text, size} {
    header.msg_iov = &bytes;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  iovec bytes;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(pipe_ends))> control{};
  msghdr header{};
};

/// With these, an MPI program that a command starts would try to join the farm's own job.
bool is_launcher_variable(std::string_view entry) {
  constexpr std::array prefixes{"OMPI_", "PMIX_",     "PMI_",      "ORTE_", "PRTE_",
                                "HYDI_", "MPI_LOCAL", "MV2_COMM_", "PALS_", "SLURM_STEP"};
  return std::ranges::any_of(prefixes, [&](const char* each) { return entry.starts_with(each); });
}

void notify(int pipe, notice::type what, int number) {
  const notice written{what, number};
  // This fails only if the rank no longer cares.
  [[maybe_unused]] const ssize_t count = write(pipe, &written, sizeof written);
}

/// The guardian's side. It runs in a fork of a threaded program, where another thread may have held
/// any lock, so all its memory is allocated beforehand and it makes little but system calls.
class service {
 public:
  service() : request_(longest_request), words_(longest_simple), waiting_(most_descriptors) {
    for (char** entry = environ; *entry != nullptr; ++entry) {
      if (!is_launcher_variable(*entry))
        environment_.push_back(*entry);
    }
    environment_.push_back(nullptr);
  }

  /// All signals must be blocked, and stay so: the one that ends a job must spare the guardian.
  [[noreturn]] void run(int socket) {
    detach(socket);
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
    _exit(0);
  }

 private:
  static constexpr int rank = 3;  // The socket's descriptor.
  static constexpr int most_descriptors = 1 << 14;

  static void detach(int socket) {
    setsid();
    prctl(PR_SET_NAME, "farm-guardian");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    for (int number = 1; number < NSIG; ++number)
      std::signal(number, SIG_DFL);
    dup2(socket, rank);
    fcntl(rank, F_SETFD, FD_CLOEXEC);
    base::close_from(rank + 1);
    for (int standard = 0; standard < rank; ++standard) {
      close(standard);
      open("/dev/null", O_RDWR);
    }
  }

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
    command_ = request_.data() + std::strlen(request_.data()) + 1;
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

  /// `posix_spawn` would allocate, and cannot ask for a signal at the parent's death.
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
    const char* const shell = request_[0] != '\0' ? request_.data() : nullptr;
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
  bool kill_children() {
    const base::descriptor list{open("/proc/thread-self/children", O_RDONLY)};
    pid_t child = 0;
    for (ssize_t size = 0; (size = read(list.get(), request_.data(), request_.size())) > 0;) {
      for (const char c : std::string_view{request_.data(), static_cast<std::size_t>(size)}) {
        if (c == ' ' && child > 0)
          kill(child, SIGKILL);
        child = c == ' ' ? 0 : child * 10 + (c - '0');
      }
    }
    return static_cast<bool>(list);
  }

  std::vector<char*> environment_;
  std::vector<char> request_;
  char* command_ = nullptr;  // In the request, as are the words.
  std::vector<char*> words_;
  std::vector<pid_t> waiting_;  // The live commands, by the descriptor for their notices.
  int highest_ = 0;
};

}  // namespace

guardian::guardian() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error{errno, std::generic_category()};
  socket_ = base::descriptor{ends[0]};
  const base::descriptor theirs{ends[1]};
  service prepared;
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  process_ = fork();
  if (process_ == 0)
    prepared.run(theirs.get());
  const int problem = errno;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (process_ < 0)
    throw std::system_error{problem, std::generic_category()};
}

guardian::~guardian() {
  socket_ = base::descriptor{};
  while (waitpid(process_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void guardian::start(std::string_view shell, std::string_view run, int output, int errors,
                     int notices, int input) const {
  if (run.size() > longest_command || shell.size() >= PATH_MAX)
    throw std::system_error{E2BIG, std::generic_category()};
  std::string request{shell};
  request.append(1, '\0').append(run).append(1, '\0');
  if (shell.empty() && run.size() <= longest_simple) {
    for (const std::string& word : simple_words(run))
      request.append(word.c_str(), word.size() + 1);
  }
  envelope out{request.data(), request.size()};
  const pipe_ends ends{output, errors, notices, input};
  const std::size_t size = sizeof ends - (input < 0 ? sizeof input : 0);
  out.header.msg_controllen = CMSG_SPACE(size);
  cmsghdr* passed = CMSG_FIRSTHDR(&out.header);
  passed->cmsg_level = SOL_SOCKET;
  passed->cmsg_type = SCM_RIGHTS;
  passed->cmsg_len = CMSG_LEN(size);
  std::memcpy(CMSG_DATA(passed), ends.data(), size);
  while (sendmsg(socket_.get(), &out.header, MSG_NOSIGNAL) < 0) {
    if (errno != EINTR)
      throw std::system_error{errno, std::generic_category()};
  }
}

}  // namespace troupe::process
