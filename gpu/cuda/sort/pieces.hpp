#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include <troupe/sort_request.hpp>

// Cuts a request that is too large into smaller ones.

namespace troupe::gpu {

/// Up to `count` rows, from `first` on.
sort_request some_rows(const sort_request& request, std::size_t first, std::size_t count);

/// One row in host memory as chunks, which are sorted apart and then merged by the host.
class chunked_row {
 public:
  /// A request of the size and with the outputs of a chunk of `length` items, for planning.
  static sort_request chunk_shape(const sort_request& row, std::size_t length);

  chunked_row(const sort_request& row, std::size_t chunk_length);

  [[nodiscard]] std::size_t chunks() const { return chunks_; }

  /// Its outputs belong to this object.
  [[nodiscard]] sort_request chunk(std::size_t number) const;

  /// Writes the row's outputs, once every chunk has run.
  void merge() const;

 private:
  sort_request row_;
  std::size_t chunk_length_;
  std::size_t chunk_keep_;
  std::size_t chunks_;
  std::unique_ptr<std::byte[]> keys_;
  std::unique_ptr<std::byte[]> values_;
  std::unique_ptr<std::int64_t[]> indices_;
};

}  // namespace troupe::gpu
