#include "base/files/envelope.hpp"

#include <cstring>

#include <xxhash.h>

#include "base/core/messages.hpp"

namespace troupe::base {

std::uint64_t checksum(std::span<const std::byte> bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::uint64_t checksum(std::string_view text, std::uint64_t seed) {
  return XXH3_64bits_withSeed(text.data(), text.size(), seed);
}

std::string envelope::bytes() const {
  return std::string{magic}.append(reinterpret_cast<const char*>(&version), sizeof version);
}

std::uint32_t envelope::check(std::string_view start, const place& where) const {
  if (!magic.starts_with(start.substr(0, magic.size())))
    throw input_error{where, foreign};
  if (start.size() < size)
    refuse(where, "the {} is cut short", noun);
  std::uint32_t found = 0;
  std::memcpy(&found, start.data() + magic.size(), sizeof found);
  if (found == 0 || found > version) {
    refuse(where, "the {} has version {}, but this Troupe reads {}{}", noun, found,
           version > 1 ? "1 to " : "", version);
  }
  return found;
}

}  // namespace troupe::base
