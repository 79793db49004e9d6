#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace troupe::base {

/// Owns a file descriptor.
class descriptor {
 public:
  descriptor() = default;
  explicit descriptor(int number) : number_{number} {}
  descriptor(descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
  descriptor& operator=(descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~descriptor();

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

/// `PATH: cannot ACTION: ` and the text of `errno`.
std::string describe_errno(std::string_view path, std::string_view action);

/// Opens a file, or standard input for `-`. Throws `input_error`.
descriptor open_for_reading(const std::string& path);

/// Reads until `into` is full or the file ends, and returns the count. Throws `error`.
std::size_t read_fully(int file, std::span<std::byte> into, std::string_view path);

/// The same from `offset` on, without moving the file's position.
std::size_t read_at(int file, std::uint64_t offset, std::span<std::byte> into,
                    std::string_view path);

/// The same as text, of `most` bytes unless the file ends.
std::string read_string(int file, std::size_t most, std::string_view path);

/// Throws `error`.
std::uint64_t file_size(int file, std::string_view path);

/// Part of a file as read-only memory, or null if its file system cannot map it.
std::shared_ptr<std::byte> map_file(int file, std::uint64_t offset, std::size_t size,
                                    int flags = 0);

/// A new name is durable only once its folder is synced. Not every file system can do that.
void sync_folder_of(const std::string& path);

/// Writes everything, waiting on a full pipe. Throws `error`.
void write_fully(int file, std::span<const std::byte> bytes, std::string_view path);

/// `TMPDIR`, or /var/tmp if that is unset or empty. /tmp is often kept in memory.
std::string temporary_folder();

/// A new file in `folder` that has no name, and so ends with the process. On failure, the
/// descriptor is empty and `errno` is set.
descriptor create_nameless_file(const std::string& folder);

/// Frees the room of a range of a file. Where the file system cannot, the room stays in use.
void discard_range(int file, std::uint64_t offset, std::uint64_t size);

/// The whole of a small text file, or nothing if it cannot be opened.
std::optional<std::string> try_read_text(const std::string& path);

}  // namespace troupe::base
