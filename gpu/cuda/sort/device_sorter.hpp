#pragma once

#include <cstddef>
#include <functional>

#include <troupe/sort_request.hpp>

#include "gpu/cuda/resources.hpp"
#include "gpu/cuda/staging.hpp"

namespace troupe::gpu {

/// Serves requests on the current device, within a limit on its memory. Requests have something to
/// write. After one throws, call `abandon`.
class device_sorter {
 public:
  device_sorter(unsigned multiprocessors, std::size_t memory_limit);

  void sort_device_memory(const sort_request& request);
  void sort_host_memory(const sort_request& request);

  /// For device memory. It waits only if it must allocate more scratch memory.
  void queue_on(cudaStream_t stream, const sort_request& request);

  void copy_with(const host_copier& copy) { uploader_.copy = downloader_.copy = copy; }

  /// Waits for whatever a failed request left on the streams.
  void abandon() noexcept;

 private:
  /// The device memory for a sequence of requests on host memory.
  struct pipeline_plan {
    std::size_t slots;  ///< Each holds one request's arrays. With two, copies overlap the kernels.
    std::size_t slot_bytes;
    std::size_t scratch_bytes;

    [[nodiscard]] std::size_t bytes() const { return slots * slot_bytes + scratch_bytes; }
  };

  [[nodiscard]] pipeline_plan plan(const sort_request& first, const sort_request& last,
                                   std::size_t count) const;
  [[nodiscard]] std::size_t scratch_bytes(const sort_request& request) const;
  void run_pipeline(std::size_t count, const std::function<sort_request(std::size_t)>& piece);
  void sort_in_chunks(const sort_request& request);
  void queue_batches(const sort_request& request, bool may_wait);
  void queue(const sort_request& request, std::size_t scratch_start, bool may_wait = true);
  void reserve(std::size_t bytes);
  [[nodiscard]] std::byte* memory_at(std::size_t offset) const;

  unsigned multiprocessors_;
  std::size_t memory_limit_;
  device_memory memory_;
  std::size_t memory_bytes_ = 0;
  pinned_memory flag_ = make_pinned_memory(sizeof(int));
  owned_stream compute_ = make_stream();
  owned_event handover_ = make_event();
  staged_copier uploader_;
  staged_copier downloader_;
};

}  // namespace troupe::gpu
