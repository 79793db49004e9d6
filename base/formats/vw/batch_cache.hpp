#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "base/files/file.hpp"
#include "base/formats/vw/example_batch.hpp"

namespace troupe::formats {

/// Parsed batches in a temporary file that has no name, so it lasts only as long as this object.
/// Any number of threads may store and load at once.
class batch_cache {
 public:
  /// What stays in memory of a batch.
  struct receipt {
    example_batch shell;  ///< Without its arrays.
    std::vector<std::size_t> sizes;
    std::uint64_t offset = 0;
  };

  /// An empty `folder` means `TMPDIR`, or else /var/tmp. Throws `input_error`.
  explicit batch_cache(std::string folder);

  /// Both block on the disk, and throw `error`.
  receipt store(const example_batch& batch);
  [[nodiscard]] example_batch load(const receipt& stored) const;

 private:
  [[nodiscard]] std::string describe_failure(std::string_view action) const;

  std::string folder_;
  base::descriptor file_;
  std::atomic<std::uint64_t> size_ = 0;
};

}  // namespace troupe::formats
