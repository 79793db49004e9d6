#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/files/file.hpp"

namespace troupe::formats {

/// Whether the path can only be read in order, by one process: `-`, a pipe or a device.
bool is_stream(const std::string& path);

/// Opens any input without waiting for a named pipe's writer, so poll before reading. Throws
/// `input_error`.
base::descriptor open_stream(const std::string& path);

/// What messages call the input at `path`.
std::string display_name(const std::string& path);

/// Whether a file that starts with these bytes needs a `byte_source` to be read as text.
bool is_encoded(std::string_view start);

class decoder;

/// A file or pipe as UTF-8 text. The first bytes tell gzip, zstd, UTF-16 and UTF-32 from plain
/// text. One thread at a time may use it.
class byte_source {
 public:
  /// Enough to recognise every format.
  static constexpr std::size_t magic_size = 8;

  /// `encoding` is a name that iconv knows, which then decides, or empty for
  /// Unicode. Does not wait for a named pipe's writer. Throws `input_error`.
  explicit byte_source(const std::string& path, std::string encoding = {});
  byte_source(byte_source&&) noexcept;
  byte_source& operator=(byte_source&&) noexcept;
  ~byte_source();

  /// Appends a piece of bounded size, which may be empty. Returns false once `deadline` has passed.
  /// Throws `input_error` if the input is cut short or damaged, and `error` if it cannot be read.
  bool read_more(std::string& text, std::chrono::steady_clock::time_point deadline);

  /// The first line that is not blank, or the start of a long one, without taking it from
  /// `read_more`. Gives nothing once `deadline` has passed.
  std::optional<std::string_view> peek_line(std::chrono::steady_clock::time_point deadline);

  /// Like `peek_line`, for the first `size` bytes or all that there are.
  std::optional<std::string_view> peek(std::size_t size,
                                       std::chrono::steady_clock::time_point deadline);

  /// Whether `read_more` would go on without waiting for the writer.
  [[nodiscard]] bool is_ready() const;

  [[nodiscard]] bool ended() const { return ended_ && peeked_.empty(); }
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  /// One step on the way to text. Its decoder stays null if the bytes turn out to need none.
  struct stage {
    std::string input;
    std::unique_ptr<decoder> codec;
    bool recognised = false;
  };

  bool decode_more(std::string& text, std::chrono::steady_clock::time_point deadline);
  bool read_raw(std::chrono::steady_clock::time_point deadline);
  void unpack();
  void transcode(std::string& text);

  std::string name_;
  std::string encoding_;
  base::descriptor file_;
  std::string peeked_;
  stage packed_;
  stage encoded_;
  bool unpacker_full_ = false;  // It may hold more output, even without more input.
  bool file_ended_ = false;
  bool ended_ = false;
};

}  // namespace troupe::formats
