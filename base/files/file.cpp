#include "base/files/file.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <system_error>

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>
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

std::size_t read_at(int file, std::uint64_t offset, std::span<std::byte> into,
                    std::string_view path) {
  std::size_t done = 0;
  for (ssize_t count = 1; done < into.size() && count != 0; done += std::max<ssize_t>(count, 0)) {
    count = pread(file, into.data() + done, into.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR)
      throw error{describe_errno(path, "read")};
  }
  return done;
}

std::string read_string(int file, std::size_t most, std::string_view path) {
  std::string text(most, '\0');
  text.resize(read_fully(file, std::as_writable_bytes(std::span{text}), path));
  return text;
}

std::uint64_t file_size(int file, std::string_view path) {
  struct stat status{};
  if (fstat(file, &status) != 0)
    throw error{describe_errno(path, "read")};
  return static_cast<std::uint64_t>(status.st_size);
}

std::shared_ptr<std::byte> map_file(int file, std::uint64_t offset, std::size_t size, int flags) {
  const std::size_t lead = offset % static_cast<std::size_t>(getpagesize());
  void* pages = mmap(nullptr, lead + size, PROT_READ, MAP_PRIVATE | flags, file,
                     static_cast<off_t>(offset - lead));
  if (pages == MAP_FAILED)
    return nullptr;
  return {static_cast<std::byte*>(pages) + lead, [=](std::byte*) { munmap(pages, lead + size); }};
}

void sync_folder_of(const std::string& path) {
  const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
  if (const descriptor opened{open(folder.c_str(), O_DIRECTORY | O_CLOEXEC)})
    fsync(opened.get());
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

void discard_range(int file, std::uint64_t offset, std::uint64_t size) {
  fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(size));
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
