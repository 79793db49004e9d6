#include "gpu/cuda/sort/device_sorter.hpp"

#include <algorithm>
#include <string>

#include "gpu/cuda/sort/algorithms.hpp"
#include "gpu/cuda/sort/pieces.hpp"

namespace troupe::gpu {
namespace {

/// Batches of rows from the host are about this large, so that one is copied while another runs.
constexpr std::size_t batch_bytes = std::size_t{64} << 20;

std::size_t staging_bytes(std::size_t memory_limit) {
  return std::clamp<std::size_t>(memory_limit / 16, 256, std::size_t{4} << 20);
}

bool suits_warp_top(const sort_request& request) {
  // The network sorts a row of up to 64, or one that is mostly kept, in fewer steps.
  return request.keep <= most_warp_keep && request.length > 64 && request.length > 2 * request.keep;
}

bool suits_select(const sort_request& request) {
  return request.length > tile_items && request.keep <= request.length / 4;
}

using algorithm = bool(stream_work&, const sort_request&);

std::size_t rehearse(algorithm* sort, const sort_request& request, unsigned multiprocessors) {
  stream_work rehearsal{multiprocessors};
  sort(rehearsal, request);
  return rehearsal.bytes_taken();
}

/// Sorting long rows together would add radix passes over their row numbers, and gain nothing.
bool goes_row_by_row(const sort_request& request) {
  return request.length >= long_row && !suits_warp_top(request) && !suits_select(request);
}

/// The request with its arrays in `slot`. What is in place on the host is so on the device.
sort_request placed_in(stream_work& slot, const sort_request& host) {
  sort_request device = host;
  const auto place = [&](const void*& input, void*& output, number_type type) {
    void* copy = slot.take<std::byte>(host.rows * host.length * size_of(type));
    if (output == input)
      output = copy;
    else if (output != nullptr)
      output = slot.take<std::byte>(host.rows * host.keep * size_of(type));
    input = copy;
  };
  place(device.keys, device.sorted_keys, host.key_type);
  if (host.sorted_values != nullptr || host.ties != tie_break::index)
    place(device.values, device.sorted_values, host.value_type);
  else
    device.values = nullptr;
  if (host.indices != nullptr)
    device.indices = slot.take<std::int64_t>(host.rows * host.keep);
  return device;
}

/// The size of the last piece, when `total` is cut into pieces of `size`.
std::size_t last_piece(std::size_t total, std::size_t size) {
  return (total - 1) % size + 1;
}

/// The first size that `fits`, of `most` and ever smaller ones, or 0 if none from `least` does.
template <class Fits>
std::size_t shrink_to_fit(std::size_t most, std::size_t least, const Fits& fits) {
  for (std::size_t size = most; size >= least; size -= divide_up(size, 4))
    if (fits(size))
      return size;
  return 0;
}

}  // namespace

bool general_sort(stream_work& work, const sort_request& request) {
  if (suits_warp_top(request)) {
    warp_top(work, request);
    return true;
  }
  const bool selects = suits_select(request);
  const std::uint64_t* selected = selects ? radix_select(work, request) : nullptr;
  const std::size_t count = selects ? request.keep : request.length;
  if (count <= tile_items && request.length <= most_narrow_items)
    tile_sort(work, request, selected, count);
  else
    radix_sort(work, request, selected, count);
  return true;
}

device_sorter::device_sorter(unsigned multiprocessors, std::size_t memory_limit)
    : multiprocessors_{multiprocessors},
      memory_limit_{memory_limit},
      uploader_{staging_bytes(memory_limit)},
      downloader_{staging_bytes(memory_limit)} {}

void device_sorter::sort_device_memory(const sort_request& request) {
  // The caller's `cudaMemcpy` from pageable memory may have returned before its data has landed.
  order_streams(nullptr, handover_.get(), compute_.get());
  queue_batches(request, true);
  check_cuda(cudaStreamSynchronize(compute_.get()), "run a kernel");
}

/// The work stays on the sorter's own stream, which keeps two requests from sharing the scratch
/// memory.
void device_sorter::queue_on(cudaStream_t stream, const sort_request& request) {
  order_streams(stream, handover_.get(), compute_.get());
  queue_batches(request, false);
  order_streams(compute_.get(), handover_.get(), stream);
}

void device_sorter::queue_batches(const sort_request& request, bool may_wait) {
  const auto fits = [&](std::size_t rows) {
    return std::max(scratch_bytes(some_rows(request, 0, rows)),
                    scratch_bytes(some_rows(request, 0, last_piece(request.rows, rows)))) <=
           memory_limit_;
  };
  // A single row may still fit, if it needs less than the worst case. `reserve` will tell.
  const std::size_t rows =
      request.rows == 1 ? 1 : std::max<std::size_t>(1, shrink_to_fit(request.rows, 1, fits));
  for (std::size_t first = 0; first < request.rows; first += rows)
    queue(some_rows(request, first, rows), 0, may_wait);
}

void device_sorter::sort_host_memory(const sort_request& request) {
  const auto plan_for = [&](std::size_t rows) {
    return plan(some_rows(request, 0, rows), some_rows(request, 0, last_piece(request.rows, rows)),
                divide_up(request.rows, rows));
  };
  const std::size_t row_bytes = request.length * size_of(request.key_type);
  const std::size_t rows =
      shrink_to_fit(std::clamp<std::size_t>(batch_bytes / row_bytes, 1, request.rows), 1,
                    [&](std::size_t size) { return plan_for(size).bytes() <= memory_limit_; });
  if (rows > 0) {
    run_pipeline(divide_up(request.rows, rows),
                 [&](std::size_t batch) { return some_rows(request, batch * rows, rows); });
  } else if (request.rows == 1) {
    sort_in_chunks(request);
  } else {
    for (std::size_t row = 0; row < request.rows; ++row)
      sort_host_memory(some_rows(request, row, 1));
  }
}

void device_sorter::sort_in_chunks(const sort_request& request) {
  const auto bytes_for = [&](std::size_t length) {
    return plan(chunked_row::chunk_shape(request, length),
                chunked_row::chunk_shape(request, last_piece(request.length, length)), 2)
        .bytes();
  };
  constexpr std::size_t least_chunk = 64;
  const std::size_t length =
      shrink_to_fit(divide_up(request.length, 2), least_chunk,
                    [&](std::size_t size) { return bytes_for(size) <= memory_limit_; });
  if (length == 0) {
    throw out_of_device_memory{"a limit of " + std::to_string(memory_limit_) +
                               " bytes of GPU memory is too little for this sort, even in chunks"};
  }
  const chunked_row row{request, length};
  run_pipeline(row.chunks(), [&](std::size_t number) { return row.chunk(number); });
  row.merge();
}

device_sorter::pipeline_plan device_sorter::plan(const sort_request& first,
                                                 const sort_request& last,
                                                 std::size_t count) const {
  stream_work slot{multiprocessors_};
  placed_in(slot, first);
  // A shorter last piece may take another algorithm, which may need more.
  return {std::min<std::size_t>(count, 2), slot.bytes_taken(),
          std::max(scratch_bytes(first), scratch_bytes(last))};
}

std::size_t device_sorter::scratch_bytes(const sort_request& request) const {
  const sort_request unit = goes_row_by_row(request) ? some_rows(request, 0, 1) : request;
  return std::max(is_plain_sort(unit) ? rehearse(plain_sort, unit, multiprocessors_) : 0,
                  rehearse(general_sort, unit, multiprocessors_));
}

void device_sorter::run_pipeline(std::size_t count,
                                 const std::function<sort_request(std::size_t)>& piece) {
  const pipeline_plan memory = plan(piece(0), piece(count - 1), count);
  reserve(memory.bytes());
  order_streams(compute_.get(), handover_.get(), uploader_.stream());  // For a sort still queued.
  const auto on_device = [&](std::size_t number) {
    stream_work slot{multiprocessors_, nullptr, memory_at(number % 2 * memory.slot_bytes), nullptr};
    return placed_in(slot, piece(number));
  };
  const auto start = [&](std::size_t number) {
    const sort_request host = piece(number);
    const sort_request device = on_device(number);
    const auto upload = [&](const void* target, const void* source, number_type type) {
      if (target != nullptr)
        uploader_.upload(const_cast<void*>(target), source,
                         host.rows * host.length * size_of(type));
    };
    upload(device.keys, host.keys, host.key_type);
    upload(device.values, host.values, host.value_type);
    order_streams(uploader_.stream(), handover_.get(), compute_.get());
    queue(device, memory.slots * memory.slot_bytes);
  };
  const auto finish = [&](std::size_t number) {
    const sort_request host = piece(number);
    const sort_request device = on_device(number);
    const auto download = [&](void* target, const void* source, number_type type) {
      if (target != nullptr)
        downloader_.download(target, source, host.rows * host.keep * size_of(type));
    };
    download(host.sorted_keys, device.sorted_keys, host.key_type);
    download(host.sorted_values, device.sorted_values, host.value_type);
    download(host.indices, device.indices, number_type::int64);
  };
  // A piece's kernels run while the one before is downloaded and the one after is uploaded.
  // `finish` blocks, so a slot is free by the time that it is used again.
  start(0);
  for (std::size_t number = 0; number < count; ++number) {
    order_streams(compute_.get(), handover_.get(), downloader_.stream());
    if (number + 1 < count)
      start(number + 1);
    finish(number);
  }
}

void device_sorter::queue(const sort_request& request, std::size_t scratch_start, bool may_wait) {
  if (request.rows > 1 && goes_row_by_row(request)) {
    for (std::size_t row = 0; row < request.rows; ++row)
      queue(some_rows(request, row, 1), scratch_start, may_wait);
    return;
  }
  const auto run = [&](algorithm* sort) {
    // A pipeline has reserved enough already, so its slots stay where they are.
    reserve(scratch_start + rehearse(sort, request, multiprocessors_));
    stream_work work{multiprocessors_, compute_.get(), memory_at(scratch_start),
                     static_cast<int*>(flag_.get())};
    return sort(work, request);
  };
  // The host has to wait for the answer whether floats hold a NaN.
  const bool waits =
      request.key_type == number_type::float32 || request.key_type == number_type::float64;
  if (!is_plain_sort(request) || (waits && !may_wait) || !run(plain_sort))
    run(general_sort);
}

void device_sorter::reserve(std::size_t bytes) {
  if (bytes <= memory_bytes_)
    return;
  if (bytes > memory_limit_) {
    throw out_of_device_memory{"this sort needs " + std::to_string(bytes) +
                               " bytes of GPU memory beside its arrays, but the limit is " +
                               std::to_string(memory_limit_)};
  }
  check_cuda(cudaStreamSynchronize(compute_.get()), "run a kernel");
  memory_bytes_ = 0;
  check_cuda(cudaFree(memory_.release()), "free device memory");
  memory_ = make_device_memory(bytes);
  memory_bytes_ = bytes;
}

std::byte* device_sorter::memory_at(std::size_t offset) const {
  return static_cast<std::byte*>(memory_.get()) + offset;
}

void device_sorter::abandon() noexcept {
  for (cudaStream_t stream : {uploader_.stream(), compute_.get(), downloader_.stream()})
    if (cudaStreamSynchronize(stream) != cudaSuccess)
      static_cast<void>(cudaGetLastError());
}

}  // namespace troupe::gpu
