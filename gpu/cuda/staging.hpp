#pragma once

#include <array>
#include <cstddef>
#include <cstring>

#include "gpu/cuda/resources.hpp"

namespace troupe::gpu {

/// Copies in one direction between the host and the device, on a stream of its own. For pageable
/// memory, the host works on one pinned buffer while the device works on the other.
class staged_copier {
 public:
  explicit staged_copier(std::size_t piece_bytes);

  [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }

  /// Returns once a pageable `source` has been read. The stream may still be reading a pinned one,
  /// and writing `target`.
  void upload(void* target, const void* source, std::size_t bytes);

  /// Returns once `target` has been written.
  void download(void* target, const void* source, std::size_t bytes);

  host_copier copy = std::memcpy;

 private:
  struct buffer {
    pinned_memory memory;
    owned_event copied;
  };

  buffer& next_idle_buffer();

  std::size_t piece_bytes_;
  std::array<buffer, 2> buffers_;
  std::size_t turn_ = 0;
  owned_stream stream_ = make_stream();
};

}  // namespace troupe::gpu
