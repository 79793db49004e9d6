#pragma once

// The fast path of the line parser, which reads eight features at once.

#include <array>
#include <cstddef>
#include <cstdint>

namespace troupe::formats {

/// Splits a namespace into words, and reads those of the usual forms `name` and `name:number`.
class feature_scanner {
 public:
  /// The most ids and values that one scan writes.
  static constexpr std::size_t capacity = 256;

  /// Whether this processor can run `scan`.
  static bool is_available();

  /// Reads the words after the blank at `text`. It stops at `limit` or a `|`, and earlier before a
  /// word with a control character or when it is full. Returns the number of words, and gives each
  /// an id and a value. The value is 0 for a word that is left to the caller.
  std::size_t scan(const char* text, const char* limit, std::uint32_t seed, std::uint32_t* ids,
                   float* values);

  [[nodiscard]] bool has_read_all() const { return has_read_all_; }

  /// The place in the text of the byte before a word, or after the last.
  [[nodiscard]] std::size_t place_before(std::size_t word) const { return word_ends_[word]; }

 private:
  std::size_t split(const char* text, const char* limit);

  // Both start with the first blank.
  std::array<std::uint32_t, capacity + 16> word_ends_{};
  std::array<std::uint32_t, capacity + 16> name_ends_{};
  bool has_read_all_ = false;
};

}  // namespace troupe::formats
