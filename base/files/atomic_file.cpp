#include <filesystem>
#include <random>
#include <vector>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <troupe/atomic_file.hpp>
#include <troupe/error.hpp>

#include "base/files/file.hpp"

namespace troupe {

namespace fs = std::filesystem;

namespace {

constexpr std::size_t write_size = std::size_t{64} << 10;

struct destination {
  fs::path file;            // It need not exist yet.
  base::descriptor stream;  // Set if the way there led through one, as /dev/stdout does.
};

destination follow_links(fs::path path) {
  std::error_code ignored;
  base::descriptor stream;
  for (int hops = 0; hops < 40 && fs::is_symlink(path, ignored); ++hops) {
    const fs::path folder = fs::canonical(fs::absolute(path).parent_path(), ignored);
    if (!folder.empty() && folder == fs::canonical("/proc/self/fd", ignored)) {
      const int number = std::stoi(path.filename());
      if ((fcntl(number, F_GETFL) & O_ACCMODE) != O_RDONLY)
        stream = base::descriptor{fcntl(number, F_DUPFD_CLOEXEC, 0)};
    }
    path = path.parent_path() / fs::read_symlink(path, ignored);
  }
  return {fs::absolute(path), std::move(stream)};
}

// A temporary file is named `.troupe-NUMBER-TARGET.tmp`.
constexpr std::string_view temporary_prefix = ".troupe-";
constexpr std::size_t number_digits = 8;

std::string temporary_suffix(const fs::path& target) {
  constexpr std::size_t longest_name = 100;  // Some file systems allow only 143 bytes in all.
  const std::string name = target.filename();
  if (name.size() > longest_name)
    return fmt::format("-{:x}.tmp", std::hash<std::string>{}(name));
  return fmt::format("-{}.tmp", name);
}

fs::path temporary_name(const fs::path& target) {
  return target.parent_path() / fmt::format("{}{:0{}x}{}", temporary_prefix, std::random_device{}(),
                                            number_digits, temporary_suffix(target));
}

/// The lock that a temporary file's owner holds. It lies beyond any data, since SMB enforces locks.
struct flock owners_lock() {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = off_t{1} << 62, .l_len = 1};
}

/// Removes what killed jobs left on their way to this target. Other targets' files stay, since a
/// file system may hide the locks of other hosts. There, an earlier job that still writes this very
/// target fails at its commit.
void remove_abandoned(const fs::path& target) {
  const std::string suffix = temporary_suffix(target);
  std::error_code problem;
  for (fs::directory_iterator entry{target.parent_path(), problem}, end; !problem && entry != end;
       entry.increment(problem)) {
    const std::string name = entry->path().filename();
    if (name.size() != temporary_prefix.size() + number_digits + suffix.size() ||
        !name.starts_with(temporary_prefix) || !name.ends_with(suffix))
      continue;
    const char* const path = entry->path().c_str();
    const base::descriptor file{open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
    struct flock lock = owners_lock();
    if (file && (fcntl(file.get(), F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK))
      unlink(path);
  }
}

}  // namespace

struct atomic_file::state {
  std::string path;
  fs::path target;     // Empty when writing directly, or into another process's file.
  fs::path temporary;  // Empty while the file has no name.
  base::descriptor file;
  base::descriptor stream;  // Gets a copy of the file, which then replaces nothing.
  std::vector<std::byte> pending;
  bool joined = false;

  ~state() {
    if (!temporary.empty())
      unlink(temporary.c_str());
  }

  void open_temporary() {
    // A file without a name vanishes even if the process is killed. Not every file system has them.
    const fs::path folder = target.parent_path();
    if (access("/proc/self/fd", X_OK) == 0)
      file = base::descriptor{open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666)};
    if (!file) {
      remove_abandoned(target);
      const fs::path name = temporary_name(target);
      file = base::descriptor{open(name.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666)};
      if (!file)
        return;
      temporary = name;
    }
    struct flock lock = owners_lock();
    fcntl(file.get(), F_OFD_SETLK, &lock);
  }

  void name_temporary() {
    if (!temporary.empty())
      return;
    const fs::path name = temporary_name(target);
    const std::string source = fmt::format("/proc/self/fd/{}", file.get());
    if (linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0)
      throw error{base::describe_errno(path, "write")};
    temporary = name;
  }

  void flush() {
    base::write_fully(file.get(), pending, path);
    pending.clear();
  }
};

atomic_file::atomic_file() : state_{std::make_unique<state>()} {}

atomic_file::atomic_file(std::string path) : atomic_file{} {
  state& s = *state_;
  s.path = std::move(path);
  struct stat old{};
  const bool exists = stat(s.path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    s.file = base::descriptor{open(s.path.c_str(), O_WRONLY | O_CLOEXEC)};
  } else if (exists ? access(s.path.c_str(), W_OK) == 0 : errno == ENOENT) {
    destination found = follow_links(s.path);
    s.target = std::move(found.file);
    s.stream = std::move(found.stream);
    s.open_temporary();
  }
  if (!s.file)
    throw input_error{base::describe_errno(s.path, "write")};
  if (exists && !s.target.empty())
    fchmod(s.file.get(), old.st_mode & 07777);
}

atomic_file::atomic_file(atomic_file&&) noexcept = default;
atomic_file& atomic_file::operator=(atomic_file&&) noexcept = default;
atomic_file::~atomic_file() = default;

void atomic_file::write(std::span<const std::byte> bytes) {
  state& s = *state_;
  if (s.pending.size() + bytes.size() < write_size && !s.target.empty()) {
    s.pending.insert(s.pending.end(), bytes.begin(), bytes.end());
    return;
  }
  s.flush();
  base::write_fully(s.file.get(), bytes, s.path);
}

std::string atomic_file::share() {
  state& s = *state_;
  if (!s.target.empty() && s.temporary.empty()) {
    remove_abandoned(s.target);
    s.name_temporary();
  }
  return s.temporary;
}

std::optional<atomic_file> atomic_file::join(std::string path, const std::string& shared) {
  atomic_file guest;
  state& s = *guest.state_;
  s.path = std::move(path);
  s.joined = true;
  s.file = base::descriptor{open(shared.c_str(), O_WRONLY | O_CLOEXEC)};
  if (!s.file)
    return std::nullopt;
  return guest;
}

void atomic_file::write_at(std::uint64_t offset, std::span<const std::byte> bytes) {
  state& s = *state_;
  s.flush();
  if (bytes.empty())
    return;
  const auto start = static_cast<off_t>(offset);
  if (lseek(s.file.get(), start, SEEK_SET) < 0)
    throw error{base::describe_errno(s.path, "write")};
  base::write_fully(s.file.get(), bytes, s.path);
  // Only a hint: `sync` reports what goes wrong.
  sync_file_range(s.file.get(), start, static_cast<off_t>(bytes.size()), SYNC_FILE_RANGE_WRITE);
}

std::size_t atomic_file::read_at(std::uint64_t offset, std::span<std::byte> into) {
  state& s = *state_;
  if (s.target.empty())
    return 0;
  s.flush();
  return base::read_at(s.file.get(), offset, into, s.path);
}

void atomic_file::sync() {
  state& s = *state_;
  s.flush();
  if ((s.joined || !s.target.empty()) && fsync(s.file.get()) != 0)
    throw error{base::describe_errno(s.path, "write")};
}

void atomic_file::commit() {
  sync();
  state& s = *state_;
  if (s.target.empty())
    return;
  // The file behind a descriptor, such as a batch job's log, also holds what others write.
  if (s.stream) {
    std::vector<std::byte> block(write_size);
    std::uint64_t copied = 0;
    while (const std::size_t count = read_at(copied, block)) {
      base::write_fully(s.stream.get(), {block.data(), count}, s.path);
      copied += count;
    }
    s.target.clear();
    return;
  }
  s.name_temporary();
  if (rename(s.temporary.c_str(), s.target.c_str()) != 0)
    throw error{base::describe_errno(s.path, "replace")};
  s.temporary.clear();
  base::sync_folder_of(std::exchange(s.target, {}));
}

}  // namespace troupe
