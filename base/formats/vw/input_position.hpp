#pragma once

#include <cstdint>

#include "base/formats/vw/example_batch.hpp"

namespace troupe::formats {

/// How far a pass through several files has come.
struct input_position {
  std::uint64_t files = 0;   ///< Those that it has begun.
  std::uint64_t blocks = 0;  ///< Of the last of them.

  void pass(const example_batch& batch) {
    if (batch.notes.starts_file)
      *this = {files + 1, 0};
    ++blocks;
  }

  void serialize(auto& archive) { archive(files, blocks); }
};

}  // namespace troupe::formats
