#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace troupe {

/// An output file that appears whole or not at all.
///
/// Bytes go to a temporary file in the same folder, and `commit` syncs and renames it. Without a
/// commit, an existing file stays as it was. A symbolic link is followed, and an existing file's
/// permissions are kept. Devices and pipes cannot be replaced, so they are written directly.
/// One thread at a time may use an object. Every call may block on the disk and throw `error`.
class atomic_file {
 public:
  /// Throws `input_error` if the path cannot be written, so create it before long work.
  explicit atomic_file(std::string path);
  atomic_file(atomic_file&&) noexcept;
  atomic_file& operator=(atomic_file&&) noexcept;
  ~atomic_file();

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span{text})); }

  /// Lets other processes write parts of the file: returns what they pass to `join`, or an empty
  /// string for a device or pipe. From now on, a killed process leaves a temporary file behind.
  std::string share();

  /// Another process's file for `path`, or nothing if it is out of reach, as on a disk of another
  /// host. Call `sync` before the owner commits. Committing this object only syncs it.
  static std::optional<atomic_file> join(std::string path, const std::string& shared);

  /// Writes a part of a file that is no device or pipe, and starts it on its way to the disk.
  /// On a network file system, two hosts must not write into the same page.
  void write_at(std::uint64_t offset, std::span<const std::byte> bytes);

  /// Reads back what has been written, and returns the count. A device or a pipe gives nothing.
  std::size_t read_at(std::uint64_t offset, std::span<std::byte> into);

  /// Puts everything on the disk without replacing the old file. To replace several files, sync
  /// them all first: a full disk then shows before the first is touched.
  void sync();

  void commit();

 private:
  struct state;
  atomic_file();

  std::unique_ptr<state> state_;
};

}  // namespace troupe
