#include "base/formats/bytes/byte_source.hpp"

#include <array>
#include <cerrno>
#include <filesystem>

#include <fcntl.h>
#include <fmt/format.h>
#include <iconv.h>
#include <poll.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include <troupe/error.hpp>

#include "base/core/messages.hpp"

namespace troupe::formats {

using namespace std::string_view_literals;

class decoder {
 public:
  explicit decoder(std::string file) : file_{std::move(file)} {}
  decoder(const decoder&) = delete;
  decoder& operator=(const decoder&) = delete;
  virtual ~decoder() = default;

  /// Takes bytes off the front of `input`, and returns how much of `output` it filled.
  virtual std::size_t decode(std::string_view& input, std::span<char> output) = 0;

  /// Throws `input_error` unless the input may end here.
  virtual void finish() const = 0;

 protected:
  [[noreturn]] void refuse(std::string_view cause) const { throw input_error{{file_}, cause}; }

 private:
  std::string file_;
};

namespace {

constexpr std::size_t piece_size = 64 << 10;

class gzip_decoder : public decoder {
 public:
  explicit gzip_decoder(std::string file) : decoder{std::move(file)} {
    constexpr int gzip_wrapper = 16;
    if (inflateInit2(&stream_, MAX_WBITS + gzip_wrapper) != Z_OK)
      throw std::bad_alloc{};
  }
  ~gzip_decoder() override { inflateEnd(&stream_); }

  std::size_t decode(std::string_view& input, std::span<char> output) override {
    if (between_members_) {
      // Tapes and some archivers fill the last block with zeros.
      input.remove_prefix(std::min(input.find_first_not_of('\0'), input.size()));
      if (input.empty())
        return 0;
      inflateReset(&stream_);
    }
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
    stream_.avail_in = static_cast<uInt>(input.size());
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = static_cast<uInt>(output.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      refuse(fmt::format("the gzip data is damaged: {}",
                         stream_.msg != nullptr ? stream_.msg : zError(status)));
    }
    between_members_ = status == Z_STREAM_END;
    input.remove_prefix(input.size() - stream_.avail_in);
    return output.size() - stream_.avail_out;
  }

  void finish() const override {
    if (!between_members_)
      refuse("the gzip data is cut short");
  }

 private:
  z_stream stream_{};
  bool between_members_ = false;
};

class zstd_decoder : public decoder {
 public:
  explicit zstd_decoder(std::string file) : decoder{std::move(file)} {
    if (!context_)
      throw std::bad_alloc{};
  }

  std::size_t decode(std::string_view& input, std::span<char> output) override {
    if (between_frames_ && input.empty())
      return 0;
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context_.get(), &to, &from);
    if (ZSTD_isError(status) != 0)
      refuse(fmt::format("the zstd data cannot be unpacked: {}", ZSTD_getErrorName(status)));
    between_frames_ = status == 0;
    input.remove_prefix(from.pos);
    return to.pos;
  }

  void finish() const override {
    if (!between_frames_)
      refuse("the zstd data is cut short");
  }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  bool between_frames_ = false;
};

class text_decoder : public decoder {
 public:
  text_decoder(std::string file, std::string encoding)
      : decoder{std::move(file)},
        encoding_{std::move(encoding)},
        converter_{iconv_open("UTF-8", encoding_.c_str())} {
    if (reinterpret_cast<std::intptr_t>(converter_) == -1)
      refuse(
          fmt::format("the encoding {} is unknown; iconv -l lists them", base::quote(encoding_)));
  }
  ~text_decoder() override { iconv_close(converter_); }

  std::size_t decode(std::string_view& input, std::span<char> output) override {
    char* from = const_cast<char*>(input.data());
    char* to = output.data();
    std::size_t left = input.size();
    std::size_t room = output.size();
    const bool invalid =
        iconv(converter_, &from, &left, &to, &room) == std::size_t(-1) && errno == EILSEQ;
    offset_ += input.size() - left;
    if (invalid)
      refuse(fmt::format("byte {} is not valid {}", offset_ + 1, encoding_));
    input.remove_prefix(input.size() - left);
    inside_character_ = left > 0;
    return output.size() - room;
  }

  void finish() const override {
    if (inside_character_)
      refuse(fmt::format("the {} text is cut short", encoding_));
  }

 private:
  std::string encoding_;
  iconv_t converter_;
  std::uint64_t offset_ = 0;
  bool inside_character_ = false;
};

bool is_gzip(std::string_view start) {
  return start.starts_with("\x1f\x8b");
}

bool is_zstd(std::string_view start) {
  // Parallel compressors start with a frame that is meant to be skipped.
  const bool skippable =
      start.size() >= 4 && (start[0] & 0xf0) == 0x50 && start.substr(1, 3) == "\x2a\x4d\x18";
  return skippable || start.starts_with("\x28\xb5\x2f\xfd");
}

/// By a byte-order mark, or by the zeros in two ASCII characters. Empty if neither is there.
std::string_view wide_encoding(std::string_view start) {
  if (start.starts_with("\xff\xfe\0\0"sv))
    return "UTF-32LE";
  if (start.starts_with("\0\0\xfe\xff"sv))
    return "UTF-32BE";
  const auto zeros_at = [start](std::size_t first) {
    return start.size() >= 4 && start[first] == 0 && start[first + 2] == 0 &&
           start[1 - first] != 0 && start[3 - first] != 0;
  };
  if (start.starts_with("\xff\xfe") || zeros_at(1))
    return "UTF-16LE";
  return start.starts_with("\xfe\xff") || zeros_at(0) ? "UTF-16BE" : "";
}

/// Why a file that starts like this cannot be read, or nothing.
std::string_view foreign_format(std::string_view start) {
  if (start.starts_with("\xfd\x37zXZ"))
    return "the input is compressed with xz; pipe it through xzcat";
  if (start.starts_with("BZh") && start.substr(3).find("1AY&") == 1)
    return "the input is compressed with bzip2; pipe it through bzcat";
  if (start.starts_with("PK\x03\x04") || start.starts_with("\xd0\xcf\x11\xe0"))
    return "the input is a zip archive or a workbook; unpack it, or save it as CSV";
  if (start.starts_with("PAR1\x15"))
    return "the input is a Parquet file; save it as CSV";
  if (is_gzip(start) || is_zstd(start))
    return "the input is compressed twice; unpack it once";
  return {};
}

/// No signature that is longer starts with such a line, and its writer may be awaiting an answer.
bool shows_its_format(std::string_view start) {
  return start.size() >= byte_source::magic_size ||
         (start.size() >= 2 && start.ends_with('\n') && start.find('\0') == std::string_view::npos);
}

/// Moves at most a piece from `input` to `output`, and returns whether the piece was full.
bool decode_piece(decoder& codec, std::string& input, std::string& output) {
  std::array<char, 4 * piece_size> piece;
  std::string_view rest = input;
  const std::size_t count = codec.decode(rest, piece);
  input.erase(0, input.size() - rest.size());
  output.append(piece.data(), count);
  return count == piece.size();
}

void hand_over(std::string& input, std::string& output) {
  if (output.empty() && output.capacity() <= input.capacity())
    output.swap(input);
  else
    output += input;
  input.clear();
}

}  // namespace

bool is_stream(const std::string& path) {
  // These name another file in each process, whatever they lead to in this one.
  if (path == "-" || path == "/dev/stdin" || path.starts_with("/dev/fd/") ||
      path.starts_with("/proc/"))
    return true;
  std::error_code unknown;
  return std::filesystem::is_other(path, unknown);
}

base::descriptor open_stream(const std::string& path) {
  std::error_code unknown;
  if (path == "-" || !std::filesystem::is_fifo(path, unknown))
    return base::open_for_reading(path);
  base::descriptor pipe{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  if (!pipe)
    throw input_error{base::describe_errno(path, "open")};
  return pipe;
}

std::string display_name(const std::string& path) {
  return path == "-" ? "<stdin>" : path;
}

bool is_encoded(std::string_view start) {
  return !wide_encoding(start).empty() || !foreign_format(start).empty();
}

byte_source::byte_source(const std::string& path, std::string encoding)
    : name_{display_name(path)}, encoding_{std::move(encoding)}, file_{open_stream(path)} {
  // Lets the writer run ahead while a block is parsed. Anything but a pipe refuses, harmlessly.
  fcntl(file_.get(), F_SETPIPE_SZ, 1 << 20);
}

byte_source::byte_source(byte_source&&) noexcept = default;
byte_source& byte_source::operator=(byte_source&&) noexcept = default;
byte_source::~byte_source() = default;

bool byte_source::read_more(std::string& text, std::chrono::steady_clock::time_point deadline) {
  if (peeked_.empty())
    return decode_more(text, deadline);
  hand_over(peeked_, text);
  return true;
}

std::optional<std::string_view> byte_source::peek_line(
    std::chrono::steady_clock::time_point deadline) {
  for (;;) {
    const std::string_view text = std::string_view{peeked_}.substr(0, piece_size);
    const std::size_t start = std::min(text.find_first_not_of(" \t\r\n"), text.size());
    const std::size_t end = text.find('\n', start);
    if (end != std::string::npos || ended_ || text.size() == piece_size)
      return text.substr(start, end - start);
    if (!decode_more(peeked_, deadline))
      return std::nullopt;
  }
}

std::optional<std::string_view> byte_source::peek(std::size_t size,
                                                  std::chrono::steady_clock::time_point deadline) {
  while (peeked_.size() < size && !ended_) {
    if (!decode_more(peeked_, deadline))
      return std::nullopt;
  }
  return std::string_view{peeked_}.substr(0, size);
}

bool byte_source::is_ready() const {
  pollfd wanted{file_.get(), POLLIN, 0};
  return !peeked_.empty() || !packed_.input.empty() || unpacker_full_ || poll(&wanted, 1, 0) != 0;
}

bool byte_source::decode_more(std::string& text, std::chrono::steady_clock::time_point deadline) {
  if (std::chrono::steady_clock::now() >= deadline)
    return false;
  const bool hungry = !packed_.recognised || (packed_.input.empty() && !unpacker_full_);
  if (hungry && !file_ended_ && !read_raw(deadline))
    return false;
  unpack();
  ended_ = file_ended_ && packed_.input.empty() && !unpacker_full_;
  if (ended_ && packed_.codec)
    packed_.codec->finish();
  transcode(text);
  return true;
}

bool byte_source::read_raw(std::chrono::steady_clock::time_point deadline) {
  const auto left =
      std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
  pollfd wanted{file_.get(), POLLIN, 0};
  if (left.count() <= 0 || poll(&wanted, 1, static_cast<int>(left.count())) <= 0)
    return false;
  std::array<char, piece_size> piece;
  const ssize_t count = ::read(file_.get(), piece.data(), piece.size());
  if (count > 0)
    packed_.input.append(piece.data(), static_cast<std::size_t>(count));
  else if (count == 0)
    file_ended_ = true;
  else if (errno != EINTR && errno != EAGAIN)
    throw error{base::describe_errno(name_, "read")};
  return true;
}

void byte_source::unpack() {
  if (!packed_.recognised) {
    if (!shows_its_format(packed_.input) && !file_ended_)
      return;
    packed_.recognised = true;
    if (is_gzip(packed_.input))
      packed_.codec = std::make_unique<gzip_decoder>(name_);
    else if (is_zstd(packed_.input))
      packed_.codec = std::make_unique<zstd_decoder>(name_);
  }
  if (packed_.codec)
    unpacker_full_ = decode_piece(*packed_.codec, packed_.input, encoded_.input);
  else
    hand_over(packed_.input, encoded_.input);
}

void byte_source::transcode(std::string& text) {
  if (!encoded_.recognised) {
    if (!shows_its_format(encoded_.input) && !ended_)
      return;
    encoded_.recognised = true;
    if (const std::string_view cause = foreign_format(encoded_.input); !cause.empty())
      throw input_error{{name_}, cause};
    if (encoding_.empty())
      encoding_ = wide_encoding(encoded_.input);
    if (!encoding_.empty())
      encoded_.codec = std::make_unique<text_decoder>(name_, encoding_);
  }
  if (!encoded_.codec) {
    hand_over(encoded_.input, text);
    return;
  }
  for (std::size_t before = 0; before != encoded_.input.size();) {
    before = encoded_.input.size();
    decode_piece(*encoded_.codec, encoded_.input, text);
  }
  if (ended_)
    encoded_.codec->finish();
}

}  // namespace troupe::formats
