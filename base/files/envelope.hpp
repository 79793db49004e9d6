#pragma once

// What all stored formats share. docs/reference/formats.md has their layouts.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include <troupe/error.hpp>

namespace troupe::base {

/// XXH3-64. To cover several pieces, seed each with the checksum of the one before.
std::uint64_t checksum(std::span<const std::byte> bytes, std::uint64_t seed = 0);
std::uint64_t checksum(std::string_view text, std::uint64_t seed = 0);

/// The start of a stored file: 8 bytes that name the format, and a 32-bit version.
struct envelope {
  static constexpr std::size_t size = 12;

  std::string_view magic;
  std::uint32_t version;     ///< The one that is written. All from 1 up to it are read.
  std::string_view noun;     ///< Such as "model".
  std::string_view foreign;  ///< The message for a file of another format.

  [[nodiscard]] std::string bytes() const;

  /// Returns the version of the file that starts with `start`. Throws `input_error`.
  std::uint32_t check(std::string_view start, const place& where) const;
};

}  // namespace troupe::base
