#include "base/files/file.hpp"

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <troupe/error.hpp>

namespace troupe::base {

namespace {

/// Whether a failed read or write is worth repeating. Waits if the descriptor is nonblocking.
bool may_retry(int file, short event) {
  if (errno != EAGAIN)
    return errno == EINTR;
  pollfd wanted{file, event, 0};
  poll(&wanted, 1, -1);
  return true;
}

}  // namespace

descriptor::~descriptor() {
  if (number_ >= 0)
    close(number_);
}

std::string describe_errno(std::string_view path, std::string_view action) {
  return fmt::format("{}: cannot {}: {}", path, action, std::generic_category().message(errno));
}

descriptor open_for_reading(const std::string& path) {
  descriptor file{path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                              : open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0)
    throw input_error{describe_errno(path, "open")};
  if (S_ISDIR(status.st_mode))
    throw input_error{{path}, "is a folder, not a file"};
  return file;
}

std::size_t read_fully(int file, std::span<std::byte> into, std::string_view path) {
  std::size_t done = 0;
  while (done < into.size()) {
    const ssize_t count = read(file, into.data() + done, into.size() - done);
    if (count == 0)
      break;
    if (count > 0)
      done += static_cast<std::size_t>(count);
    else if (!may_retry(file, POLLIN))
      throw error{describe_errno(path, "read")};
  }
  return done;
}

void write_fully(int file, std::span<const std::byte> bytes, std::string_view path) {
  while (!bytes.empty()) {
    const ssize_t count = write(file, bytes.data(), bytes.size());
    if (count >= 0)
      bytes = bytes.subspan(static_cast<std::size_t>(count));
    else if (!may_retry(file, POLLOUT))
      throw error{describe_errno(path, "write")};
  }
}

std::string temporary_folder() {
  const char* const chosen = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe)
  return chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
}

descriptor create_nameless_file(const std::string& folder) {
  std::string path = folder + "/troupe-XXXXXX";
  descriptor file{mkostemp(path.data(), O_CLOEXEC)};
  if (file)
    unlink(path.c_str());
  return file;
}

std::optional<std::string> try_read_text(const std::string& path) {
  const std::ifstream file{path};
  if (!file)
    return std::nullopt;
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

}  // namespace troupe::base
