#include "base/formats/bytes/text_blocks.hpp"

#include <algorithm>
#include <cstring>

#include <troupe/error.hpp>

namespace troupe::formats {

namespace {

/// Enough of a line to show that it is too long.
constexpr std::size_t overlong = longest_line + 1;

void pad(buffer& bytes, std::size_t text_size) {
  std::memset(bytes.data() + text_size, '\n', text_block::padding);
}

}  // namespace

text_block text_block::copy_of(std::uint64_t index, std::string_view text) {
  buffer bytes{text.size() + padding};
  std::ranges::copy(text, reinterpret_cast<char*>(bytes.data()));
  pad(bytes, text.size());
  return {index, bytes};
}

block_file::block_file(std::string path, std::size_t block_size)
    : path_{std::move(path)},
      block_size_{block_size},
      file_{base::open_for_reading(path_)},
      size_{base::file_size(file_.get(), path_)} {}

void block_file::read_at(std::uint64_t offset, std::span<std::byte> into) const {
  if (base::read_at(file_.get(), offset, into, path_) < into.size())
    throw error{place{path_}.describe("the file shrank while it was being read")};
}

text_block block_file::read(std::uint64_t index) const {
  // The byte before the range tells whether a line starts at its first byte.
  const std::uint64_t from = index == 0 ? 0 : index * block_size_ - 1;
  const std::size_t own = std::min((index + 1) * block_size_, size_) - from;
  for (std::size_t extra = 16 << 10;; extra = std::min(extra * 8, overlong)) {
    const std::size_t count = std::min<std::uint64_t>(own + extra, size_ - from);
    buffer bytes{count + text_block::padding};
    read_at(from, {bytes.data(), count});
    const std::string_view text{reinterpret_cast<const char*>(bytes.data()), count};
    std::size_t first = 0;
    if (index > 0) {
      const std::size_t newline = text.substr(0, own - 1).find('\n');
      if (newline == std::string_view::npos)
        return text_block::copy_of(index, "");
      first = newline + 1;
    }
    const std::size_t last = text.find('\n', own - 1);
    if (last == std::string_view::npos && from + count < size_ && extra < overlong)
      continue;
    const std::size_t end = last == std::string_view::npos ? count : last + 1;
    pad(bytes, end);
    return {index, bytes.slice(first, end - first + text_block::padding)};
  }
}

block_stream::block_stream(byte_source source, std::size_t block_size, bool eager)
    : source_{std::move(source)}, block_size_{block_size}, eager_{eager}, boundary_{block_size} {}

std::optional<text_block> block_stream::next(std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!finished()) {
    if (const auto cut = find_cut()) {
      auto block = text_block::copy_of(index_++, std::string_view{pending_}.substr(0, *cut));
      inside_line_ = *cut > 0 && pending_[*cut - 1] != '\n';
      drop(*cut);
      boundary_ = (eager_ ? offset_ : boundary_) + block_size_;
      return block;
    }
    if (!source_.read_more(pending_, deadline))
      break;
    if (inside_line_) {
      const std::size_t newline = pending_.find('\n');
      inside_line_ = newline == std::string::npos;
      drop(inside_line_ ? pending_.size() : newline + 1);
    }
  }
  return std::nullopt;
}

void block_stream::drop(std::size_t count) {
  pending_.erase(0, count);
  offset_ += count;
  searched_ = 0;
}

std::optional<std::size_t> block_stream::find_cut() {
  if (inside_line_)
    return std::nullopt;
  if (offset_ >= boundary_)
    return 0;
  const std::size_t own = boundary_ - offset_;
  const std::size_t last = pending_.find('\n', std::max(own - 1, searched_));
  if (last != std::string::npos)
    return last + 1;
  searched_ = pending_.size();
  if (eager_ && !source_.is_ready()) {
    if (const std::size_t newline = pending_.rfind('\n'); newline != std::string::npos)
      return newline + 1;
  }
  // The end of an overlong line may never come, so the parser gets to see it now.
  const bool too_long = pending_.size() >= overlong &&
                        pending_.size() - (pending_.rfind('\n', own - 1) + 1) >= overlong;
  return source_.ended() || too_long ? std::optional{pending_.size()} : std::nullopt;
}

}  // namespace troupe::formats
