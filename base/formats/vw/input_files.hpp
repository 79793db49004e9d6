#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/formats/bytes/text_blocks.hpp"
#include "base/formats/csv/stream.hpp"
#include "base/formats/vw/input_position.hpp"
#include "base/formats/vw/table_binder.hpp"
#include "base/formats/vw/table_parser.hpp"

namespace troupe::formats {

/// The extension in lower case, or the one before it if that is .gz or .zst.
std::string format_extension(const std::string& path);

/// Whether that is .csv or .tsv.
bool has_table_extension(const std::string& path);

struct input_options {
  std::vector<std::string> paths;
  std::optional<bool> tables;  ///< Whether all files are CSV. If not set, their names tell.
  std::string encoding;
  csv_options csv;
  column_flags columns;
  table_expectations model;
  std::size_t block_size = default_block_size;
  bool eager = false;  ///< The lines of a pipe need not fill a block; see `block_stream`.
};

struct input_file {
  std::string path;
  bool stream = false;
  bool table = false;
  bool undecided = false;        ///< It is a table if it does not start with an example.
  bool weighted_labels = false;  ///< Known only if it is shared.
  bool shared = false;           ///< Plain text, so each parser can read its own blocks.
  std::uint64_t size = 0;
  std::int64_t modified = 0;

  void serialize(auto& archive) {
    archive(path, stream, table, undecided, weighted_labels, shared, size, modified);
  }
};

/// One block for some parser to turn into a batch.
struct block_order {
  std::uint64_t file = 0;
  std::uint64_t index = 0;         ///< Within the file.
  std::optional<text_block> text;  ///< Absent if the file is shared.
  std::optional<csv_layout> layout;
  table_news table{};
  bool weighted_labels = false;

  void serialize(auto& archive) { archive(file, index, text, layout, table, weighted_labels); }
};

/// Parses the block of `file` that `order` names. If the order has no text, `shared` must be that
/// file. Any thread may call this. It blocks on the disk, and throws like `block_file::read`.
example_batch parse_block(const block_order& order, const input_file& file,
                          const block_file* shared, const parse_settings& settings);

/// Several files as one run of blocks, with at least one from each. Only one file is open at a
/// time, and one thread at a time may use it.
class input_files {
 public:
  /// Throws `input_error` if any of the files cannot be opened.
  explicit input_files(input_options options);

  [[nodiscard]] const std::vector<input_file>& files() const { return files_; }
  [[nodiscard]] bool finished() const { return current_ == files_.size(); }

  /// Whether `next` will return without reading.
  [[nodiscard]] bool next_is_ready() const { return files_[current_].shared; }

  /// The next block, or nothing if a file has ended, `patience` has run out or the block is before
  /// the start.
  std::optional<block_order> next(std::chrono::milliseconds patience);

  /// Throws `input_error` if a file's size or time is no longer what it was at the start.
  void check_unchanged() const;

  /// Goes to where a checkpoint was taken, or by default to the start. Call it before the first
  /// block or after the last, and only if no file is a stream. If the files have no such position,
  /// this or `next` throws `input_error`.
  void start_at(input_position position = {});

 private:
  /// Returns false if `patience` ran out first.
  bool open_stream(const input_file& file, std::chrono::milliseconds patience);
  void describe_table(const csv_stream& table, const text_block& block, block_order& order);
  void judge_labels(const input_file& file, std::string_view text);
  [[nodiscard]] bool file_finished() const;

  input_options options_;
  std::vector<input_file> files_;
  table_binder binder_;
  std::size_t current_ = 0;
  std::uint64_t index_ = 0;
  std::uint64_t first_index_ = 0;  // The blocks of this file before it are passed over.
  bool weighted_labels_ = false;
  std::optional<std::string> judged_;     // The start of an eager pipe, until that is long enough.
  std::optional<byte_source> undecided_;  // Until its first line shows its format.
  std::optional<block_stream> lines_;
  std::optional<csv_stream> table_;
};

}  // namespace troupe::formats
