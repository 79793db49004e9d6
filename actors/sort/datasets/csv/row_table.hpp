#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include <troupe/buffer.hpp>
#include <troupe/pool.hpp>
#include <troupe/sort_request.hpp>

#include "actors/sort/datasets/csv/sort_key.hpp"

namespace troupe::sort {

/// Consecutive rows on their way into a table. The head of a key is its first word, and the tail
/// is the rest.
struct row_run {
  static constexpr std::size_t packed_blocks = 6;

  std::span<const std::uint64_t> heads;
  std::span<const std::uint32_t> sizes;       ///< Of each row's text.
  std::span<const std::uint32_t> tail_sizes;  ///< Empty if no row has a tail.
  std::span<const std::uint64_t> tails;
  std::span<const std::int64_t> numbers;  ///< Empty unless the table keeps them.
  std::int64_t first_number = 0;          ///< Is added to them.
  buffer text;                            ///< The rows, one after another. The table shares it.

  /// The rows that `row_table::pack` put into these blocks.
  static row_run unpack(const std::vector<buffer>& blocks);

  /// Some of those rows, in the same memory. Any further blocks stay as they are.
  static std::vector<buffer> slice(std::vector<buffer> blocks, std::size_t first, std::size_t last);

  [[nodiscard]] key_words key_at(std::size_t place) const;
};

/// Rows of text with their keys. Sorting moves neither.
class row_table {
 public:
  /// What a row costs besides its text and its key while it is sorted, the sorter's share included.
  static constexpr std::size_t overhead = 72;

  row_table(pool& threads, bool keeps_numbers)
      : threads_{&threads}, keeps_numbers_{keeps_numbers} {}

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::uint64_t text_bytes() const { return text_bytes_; }
  [[nodiscard]] std::uint64_t key_bytes() const { return (size_ + words_) * sizeof(std::uint64_t); }

  /// Makes room for that many rows in all.
  void reserve(std::size_t rows);
  void append(std::span<const row_run> runs);
  void add_to_numbers(std::int64_t amount);

  /// Sorts stably, and keeps the first `keep` places. Nothing may be appended afterwards.
  void sort(const std::function<void(const sort_request&)>& engine, std::size_t keep);

  // These take places in the sorted order.

  [[nodiscard]] key_words key_at(std::size_t place) const;
  [[nodiscard]] buffer text_of(std::size_t first, std::size_t last) const;
  [[nodiscard]] buffer numbers_of(std::size_t first, std::size_t last) const;
  [[nodiscard]] std::vector<buffer> pack(std::size_t first, std::size_t last) const;

 private:
  struct row {
    const std::byte* text;
    std::uint64_t size : 24;
    std::uint64_t tail : 40;  // It ends where the next row's starts.
  };

  /// Places whose keys are equal in the head and in the first `depth` words of the tail.
  struct tie {
    std::size_t first;
    std::size_t last;
    std::size_t depth;
  };

  [[nodiscard]] std::size_t index_at(std::size_t place) const {
    return static_cast<std::size_t>(order_[place]);
  }
  [[nodiscard]] std::span<const std::uint64_t> tail_of(std::size_t index) const;
  void find_ties(tie range, const std::uint64_t* words, std::size_t keep, std::vector<tie>& large);
  void break_small_tie(tie whole);

  pool* threads_;
  bool keeps_numbers_;
  std::size_t size_ = 0;
  std::size_t words_ = 0;
  std::uint64_t text_bytes_ = 0;
  std::vector<buffer> texts_;
  shared_array<row> rows_;
  shared_array<std::uint64_t> heads_;  // By place, once sorted.
  shared_array<std::uint64_t> tails_;
  shared_array<std::int64_t> numbers_;
  shared_array<std::int64_t> order_;
};

}  // namespace troupe::sort
