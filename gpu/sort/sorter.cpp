#include <array>
#include <cstdint>
#include <cstring>

#include <troupe/error.hpp>
#include <troupe/parallel.hpp>
#include <troupe/sort.hpp>

#include "base/core/messages.hpp"
#include "gpu/backends.hpp"

namespace troupe {
namespace {

/// One of a request's arrays.
struct extent {
  const char* name;
  const void* memory;
  std::size_t items;
  std::size_t item_size;

  [[nodiscard]] std::uintptr_t begin() const { return reinterpret_cast<std::uintptr_t>(memory); }
  [[nodiscard]] std::uintptr_t end() const { return begin() + items * item_size; }
  [[nodiscard]] bool overlaps(const extent& other) const {
    return memory != nullptr && other.memory != nullptr && begin() < other.end() &&
           other.begin() < end();
  }
};

void check_arrays(const sort_request& request) {
  const std::size_t in = request.rows * request.length;
  const std::size_t out = request.rows * request.keep;
  constexpr std::size_t inputs = 2;  // Each is that many places before its own output.
  const std::array<extent, 5> arrays{{
      {"keys", request.keys, in, size_of(request.key_type)},
      {"values", request.values, in, size_of(request.value_type)},
      {"sorted keys", request.sorted_keys, out, size_of(request.key_type)},
      {"sorted values", request.sorted_values, out, size_of(request.value_type)},
      {"indices", request.indices, out, sizeof(std::int64_t)},
  }};
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const extent& array = arrays[i];
    if (array.begin() % array.item_size != 0)
      base::refuse({}, "the {} are not aligned to {} bytes", array.name, array.item_size);
    for (std::size_t j = 0; i >= inputs && j < i; ++j) {
      const bool in_place =
          j < inputs && j + inputs == i && in == out && array.memory == arrays[j].memory;
      if (!in_place && array.overlaps(arrays[j]))
        base::refuse({}, "the {} overlap the {}", array.name, arrays[j].name);
    }
  }
}

void check_sizes(const sort_request& request) {
  if (request.keep > request.length) {
    // A negative count that was converted to a size is shown as it was meant.
    base::refuse({}, "k is {}, but it must be from 0 to the number of items, {}",
                 static_cast<std::ptrdiff_t>(request.keep), request.length);
  }
  constexpr std::size_t most_items = PTRDIFF_MAX / 64;
  if (request.length != 0 && request.rows > most_items / request.length)
    base::refuse({}, "{} rows of {} items cannot be in memory", request.rows, request.length);
}

/// Throws if the request contradicts itself, and returns whether it has anything to write.
bool check(const sort_request& request) {
  check_sizes(request);
  if (request.rows == 0 || request.keep == 0)
    return false;
  if (request.keys == nullptr)
    throw input_error{"the request has no keys"};
  if (request.values == nullptr && request.ties != tie_break::index)
    throw input_error{"values are to break ties, but the request has none"};
  if (request.values == nullptr && request.sorted_values != nullptr)
    throw input_error{"sorted values are wanted, but the request has no values"};
  if (request.sorted_keys == nullptr && request.sorted_values == nullptr &&
      request.indices == nullptr)
    throw input_error{"the request has no output"};
  check_arrays(request);
  return true;
}

/// Starting CUDA takes some tenths of a second, in which one core sorts about 2^25 keys. Once it
/// runs, the copies are the cost. Selecting a few items reads the keys once, which is less than
/// copying them, so that stays on the CPU at any size.
bool repays_gpu(const sort_request& request, unsigned threads, bool started) {
  if (request.keep < request.length / 16)
    return false;
  const std::size_t per_thread = std::size_t{1} << (started ? 19 : 25);
  return request.rows * request.length / threads >= per_thread;
}

/// One thread cannot copy as fast as the bus.
void copy_on(pool& threads, void* target, const void* source, std::size_t bytes) {
  constexpr std::size_t part = std::size_t{256} << 10;
  const auto copy_part = [&](std::size_t number) {
    const std::size_t at = number * part;
    std::memcpy(static_cast<std::byte*>(target) + at, static_cast<const std::byte*>(source) + at,
                std::min(part, bytes - at));
  };
  parallel_for(threads, (bytes + part - 1) / part, copy_part, {.min_size = 2});
}

}  // namespace

struct sorter::state {
  device_options options;
  pool& threads;
  std::unique_ptr<gpu::cpu_device> cpu;
  std::unique_ptr<gpu::cuda_device> cuda;
  bool used_cuda = false;
  std::string why_not_gpu{};

  gpu::cpu_device& use_cpu() {
    if (!cpu)
      cpu = gpu::open_cpu(threads);
    return *cpu;
  }

  gpu::cuda_device& use_cuda() {
    if (!cuda) {
      cuda = gpu::open_gpu(options);
      cuda->copy_with(std::bind_front(copy_on, std::ref(threads)));
    }
    used_cuda = true;
    return *cuda;
  }

  /// For `automatic`. Returns false, with the arrays untouched, if the CPU has to do it.
  bool try_cuda(const sort_request& request) {
    if (!why_not_gpu.empty() || !repays_gpu(request, threads.size(), cuda != nullptr) ||
        find_gpus().gpus.empty())
      return false;
    try {
      use_cuda().sort(request, gpu::memory_space::host);
    } catch (const error& problem) {
      // Any other failure may have come after some of the input was overwritten.
      if (cuda && dynamic_cast<const gpu::out_of_device_memory*>(&problem) == nullptr)
        throw;
      why_not_gpu = problem.what();
      used_cuda = false;
      cuda.reset();
    }
    return used_cuda;
  }

  /// Null if the request has nothing to write.
  gpu::cuda_device* device_for(const sort_request& request) {
    if (options.choice == device_choice::cpu)
      throw input_error{"the arrays are in a GPU's memory, but the sorter's device is cpu"};
    const bool has_work = check(request);
    gpu::cuda_device& opened = use_cuda();
    return has_work ? &opened : nullptr;
  }
};

sorter::sorter(pool& threads, const device_options& device) : state_{new state{device, threads}} {
  if (device.choice == device_choice::cuda)
    state_->use_cuda();
}

sorter::sorter(sorter&&) noexcept = default;
sorter& sorter::operator=(sorter&&) noexcept = default;
sorter::~sorter() = default;

void sorter::run(const sort_request& request) {
  const bool has_work = check(request);
  state_->used_cuda = state_->options.choice == device_choice::cuda;
  if (!has_work)
    return;
  if (state_->options.choice == device_choice::cuda)
    state_->use_cuda().sort(request, gpu::memory_space::host);
  else if (state_->options.choice == device_choice::cpu || !state_->try_cuda(request))
    state_->use_cpu().sort(request);
}

void sorter::run_on_device(const sort_request& request) {
  if (gpu::cuda_device* cuda = state_->device_for(request))
    cuda->sort(request, gpu::memory_space::device);
}

void sorter::run_on_device(const sort_request& request, CUstream_st* stream) {
  if (gpu::cuda_device* cuda = state_->device_for(request))
    cuda->queue_sort(request, stream);
}

const std::string& sorter::why_not_gpu() const {
  return state_->why_not_gpu;
}

sort_request sorter::shape(std::size_t keys, std::size_t values, std::size_t rows,
                           std::optional<std::size_t> k) {
  if (values != keys)
    base::refuse({}, "there are {} keys but {} values", keys, values);
  const std::size_t length = rows != 0 ? keys / rows : k.value_or(0);
  if (rows * length != keys)
    base::refuse({}, "{} keys do not make {} rows of one length", keys, rows);
  const sort_request request{.rows = rows, .length = length, .keep = k.value_or(length)};
  check_sizes(request);
  return request;
}

std::string sorter::device() const {
  return state_->used_cuda ? "cuda" : "cpu";
}

}  // namespace troupe
