#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <troupe/buffer.hpp>
#include <troupe/pool.hpp>

#include "actors/sort/datasets/csv/table_plan.hpp"
#include "base/formats/bytes/byte_source.hpp"
#include "base/formats/bytes/text_blocks.hpp"
#include "base/formats/csv/records.hpp"

namespace troupe::sort {

/// How a range of whole lines reads when it starts outside a quoted cell, and when it starts
/// inside.
using both_scans = std::array<formats::quote_scan, 2>;

/// Old Macintosh files are sorted with CR and LF exchanged. Doing so twice gives every byte back.
void exchange_line_ends(std::span<std::byte> text);

/// The text of a table, in pieces of whole records that can be parsed in any order. Any range of a
/// plain file can be read. Streams and packed or transcoded files are read from front to back.
class table_source {
 public:
  /// The start of the text, from which the plan is made.
  struct opening {
    std::string sample;
    std::uint64_t size = 0;  ///< Of a plain file.
    bool whole = false;
    bool sequential = false;
    bool exchanged = false;  ///< By `exchange_line_ends`.

    void serialize(auto& archive) { archive(sample, size, whole, sequential, exchanged); }
  };

  table_source(std::string path, std::string encoding, pool& threads,
               const std::atomic<bool>& cancelled)
      : path_{std::move(path)},
        encoding_{std::move(encoding)},
        threads_{threads},
        cancelled_{cancelled} {}

  /// For the first part alone. Throws `input_error`.
  opening open();

  /// For every part. `plan` must outlive this object, and so must `found`.
  void start(const opening& found, const table_plan& plan);

  /// Scans the lines that start in a range of a plain file. Positions count from the file's start.
  both_scans scan(std::uint64_t from, std::uint64_t to);

  /// Limits a plain file to the records from one start of a record up to another.
  void select(std::uint64_t from, std::uint64_t to);

  /// Lets the pieces of a plain file point into the page cache. For a caller that keeps them all,
  /// this saves a copy, and the fresh memory that costs more than the copy.
  void map();

  /// Ends the mapping once no piece uses it.
  void release() { mapped_ = {}; }

  /// Throws `input_error` if a plain file has been written to since `start`.
  void check_unchanged() const;

  /// The share of the selection that has been read, if its size is known.
  [[nodiscard]] std::optional<double> done() const;

  /// About `step` more bytes, or none at the end. Each piece ends with a newline, and is followed
  /// by `row_parser::padding` readable bytes. A row that is too long ends the text, in a piece that
  /// shows this.
  std::vector<buffer> next(std::size_t step);

 private:
  /// Where the first line starts at or after that position of a plain file, or `limit` if that is
  /// sooner.
  [[nodiscard]] std::uint64_t line_start(std::uint64_t position, std::uint64_t limit) const;
  [[nodiscard]] bool ended() const;
  void pull(std::size_t wanted);
  std::size_t read(std::span<std::byte> into);
  buffer next_window(std::size_t step);
  std::vector<both_scans> scan_pieces(std::string_view lines);

  std::string path_;
  std::string encoding_;
  pool& threads_;
  const std::atomic<bool>& cancelled_;
  const opening* opening_ = nullptr;
  const table_plan* plan_ = nullptr;

  std::optional<formats::block_file> file_;
  std::filesystem::file_time_type modified_;
  buffer mapped_;
  std::uint64_t begin_ = 0;
  std::uint64_t at_ = 0;
  std::uint64_t end_ = 0;

  std::optional<formats::byte_source> stream_;
  std::string pulled_;

  std::string carried_;  // The start of a record that the last window cut.
  bool given_up_ = false;
};

}  // namespace troupe::sort
