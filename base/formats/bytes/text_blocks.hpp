#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <troupe/buffer.hpp>

#include "base/files/file.hpp"
#include "base/formats/bytes/byte_source.hpp"

namespace troupe::formats {

inline constexpr std::size_t default_block_size = std::size_t{512} << 10;

/// A longer line is cut short by the readers, though never to this length or less, and then
/// refused by the parser.
inline constexpr std::size_t longest_line = std::size_t{4} << 20;

/// The whole lines that start in one fixed-size range of the input.
struct text_block {
  /// Newlines after the text, so that a parser may load whole words and needs no test for the end.
  static constexpr std::size_t padding = 64;

  std::uint64_t index = 0;
  buffer padded;

  static text_block copy_of(std::uint64_t index, std::string_view text);

  [[nodiscard]] std::string_view text() const {
    return {reinterpret_cast<const char*>(padded.data()), padded.size() - padding};
  }

  void serialize(auto& archive) { archive(index, padded); }
};

/// A regular file whose blocks any number of threads may read in any order.
class block_file {
 public:
  /// Throws `input_error`.
  explicit block_file(std::string path, std::size_t block_size = default_block_size);

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] std::uint64_t blocks() const { return (size_ + block_size_ - 1) / block_size_; }

  /// Blocks on the disk. Throws `error`, also if the file has shrunk.
  [[nodiscard]] text_block read(std::uint64_t index) const;

  /// Fills `into` with any range of the file, and throws like `read`.
  void read_at(std::uint64_t offset, std::span<std::byte> into) const;

 private:
  std::string path_;
  std::size_t block_size_;
  base::descriptor file_;
  std::uint64_t size_ = 0;
};

/// Cuts a stream into the same blocks as `block_file` would, without waiting for the end of a line
/// that has passed `longest_line`. One thread at a time may use it.
class block_stream {
 public:
  /// If `eager`, a block also ends with the last whole line when the writer pauses.
  explicit block_stream(byte_source source, std::size_t block_size = default_block_size,
                        bool eager = false);

  /// The next block, or nothing at the end or once `patience` has run out. The caller decides
  /// whether to try again, so a silent writer never keeps a failed job alive. Throws `error`.
  std::optional<text_block> next(std::chrono::milliseconds patience);

  [[nodiscard]] bool finished() const { return source_.ended() && pending_.empty(); }

 private:
  [[nodiscard]] std::optional<std::size_t> find_cut();
  void drop(std::size_t count);

  byte_source source_;
  std::size_t block_size_;
  bool eager_;
  std::uint64_t boundary_;    // The current block has the lines that start before this.
  std::string pending_;       // Starts at the start of a line.
  std::uint64_t offset_ = 0;  // Of `pending_` in the stream.
  bool inside_line_ = false;  // The last block cut a line short, and its rest is being dropped.
  std::size_t searched_ = 0;
  std::uint64_t index_ = 0;
};

}  // namespace troupe::formats
