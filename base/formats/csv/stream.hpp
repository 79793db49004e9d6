#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>

#include "base/formats/bytes/byte_source.hpp"
#include "base/formats/bytes/text_blocks.hpp"
#include "base/formats/csv/dialect.hpp"
#include "base/formats/csv/records.hpp"

namespace troupe::formats {

/// Cuts a table into blocks of whole records, which can then be parsed in any order. A quote can
/// hide a newline, so only reading from the start finds their ends. One thread at a time may use
/// it.
class csv_stream {
 public:
  /// The dialect comes from the first block, which has at least `first_size` bytes. Throws
  /// `input_error`.
  csv_stream(byte_source source, csv_options options, std::size_t block_size = default_block_size,
             std::size_t first_size = 0)
      : source_{std::move(source)},
        options_{std::move(options)},
        block_size_{std::max(block_size, first_size)},
        later_size_{block_size} {}

  /// Like `block_stream::next`. The first block starts with the titles and the header. A record
  /// that passes `longest_line` ends the stream, in a block that shows this.
  std::optional<text_block> next(std::chrono::milliseconds patience) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (!finished()) {
      if (const auto cut = find_cut()) {
        auto block = text_block::copy_of(index_++, std::string_view{pending_}.substr(0, *cut));
        pending_.erase(0, *cut);
        whole_ = 0;
        block_size_ = later_size_;
        return block;
      }
      const auto known = static_cast<std::ptrdiff_t>(pending_.size());
      if (!source_.read_more(pending_, deadline))
        break;
      if (ends_lines_with_cr_)
        std::replace(pending_.begin() + known, pending_.end(), '\r', '\n');
    }
    return std::nullopt;
  }

  [[nodiscard]] bool finished() const { return index_ > 0 && ended() && pending_.empty(); }

  /// Known once there has been a block.
  [[nodiscard]] const csv_dialect& dialect() const { return dialect_; }

 private:
  [[nodiscard]] bool ended() const { return source_.ended() || given_up_; }
  void detect() {
    const std::string_view sample = std::string_view{pending_}.substr(0, block_size_);
    ends_lines_with_cr_ = ends_lines_with_cr(sample);
    if (ends_lines_with_cr_)
      std::ranges::replace(pending_, '\r', '\n');
    dialect_ = detect_dialect(sample, pending_.size() <= block_size_, options_, source_.name());
    whole_ = dialect_.data_start;
    detected_ = true;
  }

  std::optional<std::size_t> find_cut() {
    if (pending_.size() <= block_size_ && !ended())
      return std::nullopt;
    if (!detected_)
      detect();
    if (whole_ < block_size_) {
      whole_ += whole_records(std::string_view{pending_}.substr(whole_), dialect_.syntax(),
                              block_size_ - whole_);
    }
    if (whole_ >= block_size_)
      return whole_;
    given_up_ = pending_.size() - whole_ > longest_line;
    return ended() ? std::optional{pending_.size()} : std::nullopt;
  }

  byte_source source_;
  csv_options options_;
  std::size_t block_size_;
  std::size_t later_size_;
  csv_dialect dialect_;
  std::string pending_;
  std::size_t whole_ = 0;  // The whole records at the start of `pending_`, as far as is known.
  std::uint64_t index_ = 0;
  bool detected_ = false;
  bool ends_lines_with_cr_ = false;
  bool given_up_ = false;
};

}  // namespace troupe::formats
