#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "actors/job/checkpoint/identity.hpp"

namespace troupe::jobs {

/// Where one saved value is in a part file: a body, and then the large arrays that it refers to.
struct section {
  std::string file;
  std::uint64_t offset = 0;
  std::vector<std::uint64_t> sizes;
  std::uint64_t checksum = 0;

  void serialize(auto& archive) { archive(file, offset, sizes, checksum); }
};

using section_index = std::map<std::string, section>;

/// The one file that makes a set of part files a checkpoint. docs/reference/formats.md has its
/// layout.
struct manifest {
  std::uint64_t serial = 0;
  job_identity identity;
  std::map<std::string, section_index> actors;

  [[nodiscard]] std::vector<std::byte> encode() const;

  /// Throws `input_error`, which names `path`.
  static manifest decode(std::span<const std::byte> bytes, const std::string& path);

  void serialize(auto& archive) { archive(serial, identity, actors); }
};

}  // namespace troupe::jobs
