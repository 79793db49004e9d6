#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "actors/sort/algorithm/dataset.hpp"
#include "actors/sort/algorithm/sorted_run.hpp"
#include "base/files/file.hpp"

namespace troupe::sort {

/// How a file stores a number, and the key that stands for it in memory.
struct element_type {
  std::string dtype = "<f4";  ///< As an .npy header has it.
  number_type key = number_type::float32;
  std::size_t width = 4;  ///< In the file. Booleans and narrow integers widen to 32-bit keys.
  bool swapped = false;

  /// Turns keys into what the file stores, within their own memory.
  [[nodiscard]] buffer encode(buffer keys) const;

  /// The reverse, for `count` items at the start of memory that has room for their keys.
  void decode(std::byte* items, std::size_t count) const;
};

/// The choices of the parameter `dtype`.
std::vector<std::string> dtype_names();

/// An .npy or raw file, seen as rows in C order. A stream must be read from front to back.
class array_file {
 public:
  /// Throws `input_error`. On all parts but the first, a stream is an array without rows.
  array_file(const assignment& work, bool raw);

  /// Reads `count` keys from the item `first` on. Only an open-ended file may give fewer.
  [[nodiscard]] buffer read(std::uint64_t first, std::uint64_t count);

  /// The same keys for reading only, straight from the page cache, if the file stores them as they
  /// are and they are many. This saves a copy, and the fresh pages for it.
  [[nodiscard]] std::optional<buffer> view(std::uint64_t first, std::uint64_t count) const;

  /// Throws `input_error` if a stream goes on after its last item.
  void expect_end();

  [[nodiscard]] const element_type& type() const { return type_; }
  [[nodiscard]] const std::vector<std::uint64_t>& shape() const { return shape_; }
  [[nodiscard]] std::uint64_t rows() const { return rows_; }
  [[nodiscard]] std::uint64_t length() const { return shape_.back(); }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_stream() const { return stream_; }

  /// Whether it is one row whose length shows only at its end. `length` is then a bound.
  [[nodiscard]] bool open_ended() const { return open_ended_; }

 private:
  void await_stream() const;
  [[nodiscard]] std::size_t read_stream(std::span<std::byte> into) const;
  void open_npy();
  void open_raw(const settings& given);
  void spool();
  [[nodiscard]] std::uint64_t data_size() const;
  [[noreturn]] void refuse_size(std::uint64_t found) const;
  void gather(std::uint64_t first, std::uint64_t count, std::byte* into) const;

  pool& threads_;
  const std::atomic<bool>& cancelled_;
  std::string temp_folder_;
  std::string name_;
  bool stream_;
  bool open_ended_;
  bool sequential_;  // A stream that was not copied to a temporary file.
  base::descriptor file_;
  std::shared_ptr<std::byte> mapped_;  // The whole file, if it is in Fortran order.
  std::uint64_t data_start_ = 0;
  element_type type_;
  std::vector<std::uint64_t> shape_{0};
  std::uint64_t rows_ = 0;
};

/// The first line of what `winners_as_text` gives.
std::string winners_header(bool with_rows);

/// A line of CSV for each winner, in the shortest digits that read back as the same number. With
/// `first_row`, each line starts with its row, which changes after every `k` winners.
std::string winners_as_text(const sorted_run& winners, std::optional<std::uint64_t> first_row,
                            std::uint64_t k);

}  // namespace troupe::sort
