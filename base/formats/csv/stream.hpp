#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "base/formats/bytes/byte_source.hpp"
#include "base/formats/bytes/text_blocks.hpp"
#include "base/formats/csv/dialect.hpp"

namespace troupe::formats {

/// Cuts a table into blocks of whole records, which can then be parsed in any order. A quote can
/// hide a newline, so only reading from the start finds their ends. One thread at a time may use
/// it.
class csv_stream {
 public:
  /// The dialect comes from the first `block_size` bytes. Throws `input_error`.
  csv_stream(byte_source source, csv_options options, std::size_t block_size = default_block_size);

  /// Like `block_stream::next`. The first block starts with the titles and the header. A record
  /// that passes `longest_line` ends the stream, in a block that shows this.
  std::optional<text_block> next(std::chrono::milliseconds patience);

  [[nodiscard]] bool finished() const { return index_ > 0 && ended() && pending_.empty(); }

  /// Known once there has been a block.
  [[nodiscard]] const csv_dialect& dialect() const { return dialect_; }

 private:
  [[nodiscard]] bool ended() const { return source_.ended() || given_up_; }
  void detect();
  std::optional<std::size_t> find_cut();

  byte_source source_;
  csv_options options_;
  std::size_t block_size_;
  csv_dialect dialect_;
  std::string pending_;
  std::size_t whole_ = 0;  // The whole records at the start of `pending_`, as far as is known.
  std::uint64_t index_ = 0;
  bool detected_ = false;
  bool ends_lines_with_cr_ = false;
  bool given_up_ = false;
};

}  // namespace troupe::formats
