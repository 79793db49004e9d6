#pragma once

#include <cstdint>
#include <mutex>
#include <string>

#include "actors/sort/algorithm/dataset.hpp"
#include "base/files/file.hpp"

namespace troupe::sort {

/// Payloads in a temporary file. It has no name, so it ends with the process however that ends.
/// Any number of threads may read and write.
class spill_file {
 public:
  struct extent {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };

  /// Throws `input_error`.
  explicit spill_file(std::string folder);

  /// Throws `error` at once if the folder lacks the `least` bytes. Messages give the `likely` ones.
  void expect(std::uint64_t least, std::uint64_t likely);

  /// Throws `error`, with the room that is needed.
  extent write(const payload& items);

  [[nodiscard]] payload read(extent where) const;

  /// Has the disk read ahead, while the caller works.
  void prefetch(extent where) const;

  /// Gives the room back, where the file system can.
  void discard(extent where) const;

 private:
  [[noreturn]] void fail(std::string_view cause) const;

  std::string folder_;
  std::string name_;
  base::descriptor file_;
  std::mutex writing_;
  std::uint64_t end_ = 0;
  std::uint64_t likely_ = 0;
};

}  // namespace troupe::sort
