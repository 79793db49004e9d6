#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include <troupe/atomic_file.hpp>

namespace troupe::base {

/// Bytes that are still to be written, by their offsets.
using file_scraps = std::map<std::uint64_t, std::string>;

/// Writes one process's consecutive part of a file that processes on several hosts write.
///
/// An NFS client writes back whole pages, so two hosts that write into one page can undo each
/// other. So a guest writes only the pages that its part fills, and leaves the scraps at its two
/// ends to the file's owner.
class shared_part {
 public:
  shared_part(atomic_file& file, std::uint64_t offset, bool is_owner)
      : file_{&file}, offset_{offset}, is_owner_{is_owner} {}

  /// Throws `error`.
  void append(std::span<const std::byte> bytes);

  /// What the owner must pass to `write_scraps` before it commits.
  [[nodiscard]] file_scraps finish() &&;

 private:
  void flush_page();

  atomic_file* file_;
  std::uint64_t offset_;  // Of `open_page_`.
  bool is_owner_;
  std::string open_page_;
  file_scraps scraps_;
};

void write_scraps(atomic_file& file, const file_scraps& scraps);

}  // namespace troupe::base
