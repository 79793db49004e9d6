#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "base/formats/vw/input_files.hpp"

namespace troupe::learn {

/// How far a reader has got with handing out some files, pass after pass.
struct dealer {
  enum class repeat { never, from_files, from_cache };

  struct cached_block {
    std::uint64_t reader;
    std::uint64_t number;  ///< The one that it had when it was cached.
  };

  /// Only a whole pass can fill the cache.
  dealer(formats::input_files files, repeat later, bool is_whole_pass, std::uint32_t own_lane = 0)
      : input{std::move(files)},
        lane{own_lane},
        later_passes{later},
        caching{later == repeat::from_cache && is_whole_pass} {}

  [[nodiscard]] bool is_at_end() const {
    return replaying ? position == cached.size() : input.finished();
  }

  void end_pass() {
    if (later_passes != repeat::never && !caching && !replaying)
      input.check_unchanged();
    dealing = false;
  }

  void rewind() {
    if (std::exchange(caching, false)) {
      replaying = true;
    } else if (!replaying) {
      input.check_unchanged();
      input.start_at();
      caching = later_passes == repeat::from_cache;
    }
    earlier += std::exchange(position, 0);
    dealing = true;
  }

  formats::input_files input;  ///< While `awaiting_stream`, the pool has it.
  std::uint32_t lane;
  repeat later_passes;
  bool caching;  ///< This and the next describe the current pass.
  bool replaying = false;
  bool dealing = true;
  bool awaiting_stream = false;
  std::uint64_t position = 0;                       ///< The blocks of this pass so far.
  std::uint64_t earlier = 0;                        ///< Those of the passes before it.
  std::vector<std::optional<cached_block>> cached;  ///< Without those of other dealers.
};

}  // namespace troupe::learn
