#include "gpu/cuda/staging.hpp"

#include <algorithm>

namespace troupe::gpu {

namespace {

/// Small arrays are not worth asking about.
bool is_pinned(const void* array, std::size_t bytes) {
  const auto is_pinned_at = [array](std::size_t offset) {
    cudaPointerAttributes attributes{};
    check_cuda(cudaPointerGetAttributes(&attributes, static_cast<const std::byte*>(array) + offset),
               "inspect a pointer");
    return attributes.type == cudaMemoryTypeHost;
  };
  return bytes >= 4096 && is_pinned_at(0) && is_pinned_at(bytes - 1);
}

}  // namespace

staged_copier::staged_copier(std::size_t piece_bytes) : piece_bytes_{piece_bytes} {}

staged_copier::buffer& staged_copier::next_idle_buffer() {
  buffer& next = buffers_[turn_++ % buffers_.size()];
  // Pinning is slow, and requests on device memory never need it.
  if (!next.memory)
    next = {make_pinned_memory(piece_bytes_), make_event()};
  check_cuda(cudaEventSynchronize(next.copied.get()), "finish a copy");
  return next;
}

void staged_copier::upload(void* target, const void* source, std::size_t bytes) {
  if (is_pinned(source, bytes))
    return check_cuda(cudaMemcpyAsync(target, source, bytes, cudaMemcpyHostToDevice, stream()),
                      "copy to the device");
  for (std::size_t done = 0; done < bytes; done += piece_bytes_) {
    const std::size_t size = std::min(piece_bytes_, bytes - done);
    buffer& piece = next_idle_buffer();
    copy(piece.memory.get(), static_cast<const std::byte*>(source) + done, size);
    check_cuda(cudaMemcpyAsync(static_cast<std::byte*>(target) + done, piece.memory.get(), size,
                               cudaMemcpyHostToDevice, stream()),
               "copy to the device");
    check_cuda(cudaEventRecord(piece.copied.get(), stream()), "record an event");
  }
}

void staged_copier::download(void* target, const void* source, std::size_t bytes) {
  if (is_pinned(target, bytes)) {
    check_cuda(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDeviceToHost, stream()),
               "copy from the device");
    return check_cuda(cudaStreamSynchronize(stream()), "run a kernel or a copy");
  }
  const auto size_at = [&](std::size_t start) { return std::min(piece_bytes_, bytes - start); };
  const auto request = [&](std::size_t start) -> buffer* {
    if (start >= bytes)
      return nullptr;
    buffer& piece = next_idle_buffer();
    check_cuda(cudaMemcpyAsync(piece.memory.get(), static_cast<const std::byte*>(source) + start,
                               size_at(start), cudaMemcpyDeviceToHost, stream()),
               "copy from the device");
    check_cuda(cudaEventRecord(piece.copied.get(), stream()), "record an event");
    return &piece;
  };
  buffer* piece = request(0);
  for (std::size_t done = 0; piece != nullptr; done += piece_bytes_) {
    buffer* following = request(done + piece_bytes_);
    check_cuda(cudaEventSynchronize(piece->copied.get()), "run a kernel or a copy");
    copy(static_cast<std::byte*>(target) + done, piece->memory.get(), size_at(done));
    piece = following;
  }
}

}  // namespace troupe::gpu
