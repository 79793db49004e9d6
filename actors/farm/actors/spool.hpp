#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "base/files/file.hpp"

namespace troupe::farm {

/// Output that waits to be printed: in memory up to a limit, and beyond it in a temporary file
/// without a name. One thread may keep text while another takes it.
class spool {
 public:
  static constexpr std::size_t memory_limit = std::size_t{32} << 20;

  struct piece {
    std::string text;  ///< Empty if it is in the file.
    std::uint64_t offset = 0;
    std::size_t size = 0;
  };

  /// Throws `error`.
  piece keep(std::string text);

  /// Gives the text back and frees its room. Throws `error`.
  std::string take(piece kept);

 private:
  void create_file();

  std::atomic<std::size_t> in_memory_ = 0;
  base::descriptor file_;
  std::string name_;
  std::uint64_t end_ = 0;
};

}  // namespace troupe::farm
