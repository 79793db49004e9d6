#include "tests/gpu/emulator/runtime_api.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <sys/mman.h>
#include <unistd.h>

#include "tests/gpu/emulator/control.hpp"

struct CUstream_st {
  int device = 0;
  std::deque<std::function<void()>> waiting;
  std::size_t done = 0;

  [[nodiscard]] std::size_t queued() const { return done + waiting.size(); }

  void run_until(std::size_t count) {
    while (done < count) {
      const auto work = std::move(waiting.front());
      waiting.pop_front();
      ++done;
      work();
    }
  }
};

/// A place in a stream, as of the last time that it was recorded.
struct CUevent_st {
  std::shared_ptr<CUstream_st> stream;
  std::size_t count = 0;

  void reach() const {
    if (stream)
      stream->run_until(count);
  }
};

namespace emulator {
namespace {

std::size_t setting(const char* name, std::size_t otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::stoull(text);
}

/// Ends as close to an unreadable page as its alignment allows.
struct allocation {
  std::size_t bytes;
  int device;  ///< -1 for pinned host memory.
  void* pages;
  std::size_t page_bytes;
};

struct machine {
  std::mutex lock;
  int devices = static_cast<int>(setting("TROUPE_EMULATED_GPUS", 1));
  int old_devices = static_cast<int>(setting("TROUPE_EMULATED_OLD_GPUS", 0));
  int capability = static_cast<int>(setting("TROUPE_EMULATED_CAPABILITY", 90));
  std::size_t memory = setting("TROUPE_EMULATED_MEMORY", std::size_t{1} << 30);
  std::size_t failing_call = setting("TROUPE_EMULATED_FAIL_CALL", 0);
  std::size_t calls = 0;
  std::size_t device_allocations = 0;
  std::size_t peak_memory = 0;
  bool kernel_failed = false;
  std::map<const char*, allocation, std::less<>> allocations;
  std::map<cudaStream_t, std::shared_ptr<CUstream_st>> streams{
      {nullptr, std::make_shared<CUstream_st>()}};
  std::map<cudaEvent_t, std::unique_ptr<CUevent_st>> events;
};

/// Never destroyed, since static objects of the program may release things at its exit.
machine& the() {
  static auto* const instance = new machine;
  return *instance;
}

thread_local int current_device = 0;
thread_local cudaError_t last_error = cudaSuccess;

template <class Body>
cudaError_t releasing_call(const Body& body) {
  const std::scoped_lock guard{the().lock};
  const cudaError_t status = body();
  if (status != cudaSuccess)
    last_error = status;
  return status;
}

template <class Body>
cudaError_t call(const Body& body) {
  return releasing_call([&]() -> cudaError_t {
    if (++the().calls == the().failing_call)
      return cudaErrorUnknown;
    return the().devices == 0 ? cudaErrorNoDevice : body();
  });
}

std::size_t memory_in_use() {
  std::size_t bytes = 0;
  for (const auto& [start, block] : the().allocations)
    bytes += block.device == current_device ? block.bytes : 0;
  return bytes;
}

const allocation* holding(const void* pointer, std::size_t bytes) {
  const auto* first = static_cast<const char*>(pointer);
  auto found = the().allocations.upper_bound(first);
  if (found == the().allocations.begin())
    return nullptr;
  --found;
  return first + bytes <= found->first + found->second.bytes ? &found->second : nullptr;
}

bool is_on_device(const void* pointer, std::size_t bytes) {
  const allocation* block = holding(pointer, bytes);
  return block != nullptr && block->device == current_device;
}

bool is_valid_copy(void* target, const void* source, std::size_t bytes, cudaMemcpyKind kind,
                   bool needs_pinning) {
  const auto is_valid = [&](const void* pointer, bool on_device) {
    if (on_device)
      return is_on_device(pointer, bytes);
    const allocation* block = holding(pointer, bytes);
    return block == nullptr ? !needs_pinning : block->device < 0;
  };
  return is_valid(target, kind != cudaMemcpyDeviceToHost) &&
         is_valid(source, kind != cudaMemcpyHostToDevice);
}

/// Device memory can be touched only meanwhile.
template <class Work>
cudaError_t as_device(const Work& work) {
  const auto protect = [](int access) {
    for (const auto& [start, block] : the().allocations)
      if (block.device >= 0 && mprotect(block.pages, block.page_bytes, access) != 0)
        std::abort();
  };
  protect(PROT_READ | PROT_WRITE);
  work();
  protect(PROT_NONE);
  return the().kernel_failed ? cudaErrorLaunchFailure : cudaSuccess;
}

cudaError_t run_everything() {
  return as_device([] {
    for (const auto& [handle, stream] : the().streams)
      stream->run_until(stream->queued());
  });
}

std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

cudaError_t allocate(void** memory, std::size_t bytes, int device) {
  *memory = nullptr;
  if (bytes == 0)
    return cudaSuccess;
  const std::size_t page = getpagesize();
  const std::size_t page_bytes = round_up(bytes, page);
  void* pages = mmap(nullptr, page_bytes + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || mprotect(pages, page_bytes, PROT_READ | PROT_WRITE) != 0)
    return cudaErrorMemoryAllocation;
  std::memset(pages, 0xcd, page_bytes);
  if (device >= 0 && mprotect(pages, page_bytes, PROT_NONE) != 0)
    return cudaErrorMemoryAllocation;
  char* start = static_cast<char*>(pages) + page_bytes - round_up(bytes, 256);
  the().allocations[start] = {bytes, device, pages, page_bytes};
  *memory = start;
  return cudaSuccess;
}

cudaError_t release(void* memory, bool on_device) {
  if (memory == nullptr)
    return cudaSuccess;
  const auto found = the().allocations.find(static_cast<const char*>(memory));
  if (found == the().allocations.end() || (found->second.device >= 0) != on_device)
    return cudaErrorInvalidValue;
  const cudaError_t status = run_everything();
  munmap(found->second.pages, found->second.page_bytes + getpagesize());
  the().allocations.erase(found);
  return status;
}

cudaError_t push(cudaStream_t handle, std::function<void()> work) {
  const auto found = the().streams.find(handle);
  if (found == the().streams.end() || (handle != nullptr && handle->device != current_device))
    return cudaErrorInvalidResourceHandle;
  found->second->waiting.push_back(std::move(work));
  return cudaSuccess;
}

cudaError_t finish(cudaStream_t handle) {
  const auto found = the().streams.find(handle);
  if (found == the().streams.end())
    return cudaErrorInvalidResourceHandle;
  return as_device([&] { found->second->run_until(found->second->queued()); });
}

}  // namespace

cudaError_t counted_call(const std::function<cudaError_t()>& body) {
  return call(body);
}

cudaError_t queue_work(cudaStream_t stream, std::function<void()> work) {
  ++usage().library_calls;
  return call([&] { return push(stream, std::move(work)); });
}

cudaError_t queue_kernel(cudaStream_t stream, dim3 grid, dim3 block, std::function<void()> kernel) {
  return call([&] {
    const std::size_t threads = std::size_t{block.x} * block.y * block.z;
    if (threads == 0 || threads > 1024 || std::min({grid.x, grid.y, grid.z}) == 0 ||
        grid.x > 0x7fff'ffff || std::max(grid.y, grid.z) > 0xffff)
      return cudaErrorInvalidConfiguration;
    ++usage().launches;
    return push(stream, [grid, block, body = std::move(kernel)] {
      usage().threads += std::size_t{grid.x} * block.x;
      if (!run_grid(grid, block, body))
        the().kernel_failed = true;
    });
  });
}

work_done& usage() {
  static work_done all;
  return all;
}

void count_read(std::size_t bytes) {
  usage().bytes_read += bytes;
}

std::size_t calls() {
  return the().calls;
}

void fail_call(std::size_t number) {
  the().failing_call = number == 0 ? 0 : the().calls + number;
}

std::size_t live_resources() {
  return the().allocations.size() + the().streams.size() - 1 + the().events.size();
}

std::size_t device_allocations() {
  return the().device_allocations;
}

std::size_t take_peak_memory() {
  return std::exchange(the().peak_memory, memory_in_use());
}

}  // namespace emulator

using namespace emulator;

const char* cudaGetErrorString(cudaError_t status) {
  constexpr const char* texts[] = {"no error",
                                   "invalid argument",
                                   "out of memory",
                                   "invalid configuration argument",
                                   "no CUDA-capable device is detected",
                                   "invalid device ordinal",
                                   "invalid resource handle",
                                   "threads wait at different barriers",
                                   "injected failure",
                                   "the driver is too old"};
  return texts[status];
}

cudaError_t cudaGetLastError() {
  return std::exchange(last_error, cudaSuccess);
}

cudaError_t cudaGetDeviceCount(int* count) {
  return call([&] {
    *count = the().devices;
    return cudaSuccess;
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return call([&] {
    if (device < 0 || device >= the().devices)
      return cudaErrorInvalidDevice;
    *properties = {.name = {},
                   .major = device < the().old_devices ? 7 : the().capability / 10,
                   .minor = device < the().old_devices ? 0 : the().capability % 10,
                   .multiProcessorCount = 1,
                   .totalGlobalMem = the().memory,
                   .uuid = {{'\xab', static_cast<char>(device)}}};
    std::snprintf(properties->name, sizeof properties->name, "Emulated GPU %d", device);
    return cudaSuccess;
  });
}

cudaError_t cudaSetDevice(int device) {
  return call([&] {
    if (device < 0 || device >= the().devices)
      return cudaErrorInvalidDevice;
    current_device = device;
    return cudaSuccess;
  });
}

cudaError_t cudaGetDevice(int* device) {
  return call([&] {
    *device = current_device;
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceSynchronize() {
  return call(run_everything);
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  return call([&] {
    *total = the().memory;
    *free = *total - memory_in_use();
    return cudaSuccess;
  });
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  return call([&] {
    if (bytes > the().memory - memory_in_use())
      return cudaErrorMemoryAllocation;
    ++the().device_allocations;
    the().peak_memory = std::max(the().peak_memory, memory_in_use() + bytes);
    return allocate(memory, bytes, current_device);
  });
}

cudaError_t cudaMallocHost(void** memory, std::size_t bytes) {
  ++usage().pinned_allocations;
  return call([&] { return allocate(memory, bytes, -1); });
}

cudaError_t cudaFree(void* memory) {
  return releasing_call([&] { return release(memory, true); });
}

cudaError_t cudaFreeHost(void* memory) {
  return releasing_call([&] { return release(memory, false); });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return call([&] {
    const allocation* block = holding(pointer, 1);
    if (block == nullptr)
      *attributes = {cudaMemoryTypeUnregistered, -1};
    else
      *attributes = {block->device < 0 ? cudaMemoryTypeHost : cudaMemoryTypeDevice, block->device};
    return cudaSuccess;
  });
}

cudaError_t cudaMemcpy(void* target, const void* source, std::size_t bytes, cudaMemcpyKind kind) {
  return call([&] {
    if (!is_valid_copy(target, source, bytes, kind, false))
      return cudaErrorInvalidValue;
    if (kind == cudaMemcpyHostToDevice && holding(source, bytes) == nullptr) {
      const auto* first = static_cast<const char*>(source);
      return push(nullptr, [target, staged = std::vector(first, first + bytes)] {
        std::ranges::copy(staged, static_cast<char*>(target));
      });
    }
    push(nullptr, [=] { std::memcpy(target, source, bytes); });
    return finish(nullptr);
  });
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, std::size_t bytes,
                            cudaMemcpyKind kind, cudaStream_t stream) {
  return call([&] {
    if (!is_valid_copy(target, source, bytes, kind, true))
      return cudaErrorInvalidValue;
    return push(stream, [=] { std::memcpy(target, source, bytes); });
  });
}

cudaError_t cudaMemsetAsync(void* target, int byte, std::size_t bytes, cudaStream_t stream) {
  return call([&] {
    if (!is_on_device(target, bytes))
      return cudaErrorInvalidValue;
    return push(stream, [=] { std::memset(target, byte, bytes); });
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return call([&] {
    if (flags != cudaStreamNonBlocking)
      return cudaErrorInvalidValue;
    const auto created = std::make_shared<CUstream_st>();
    created->device = current_device;
    *stream = created.get();
    the().streams[*stream] = created;
    return cudaSuccess;
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return releasing_call([&] {
    const cudaError_t status = finish(stream);
    the().streams.erase(stream);
    return status;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call([&] { return finish(stream); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  return call([&] { return push(stream, [place = *event] { place.reach(); }); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  return call([&] {
    auto created = std::make_unique<CUevent_st>();
    *event = created.get();
    the().events[*event] = std::move(created);
    return cudaSuccess;
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return releasing_call([&] {
    return the().events.erase(event) == 1 ? cudaSuccess : cudaErrorInvalidResourceHandle;
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return call([&] {
    const auto found = the().streams.find(stream);
    if (found == the().streams.end())
      return cudaErrorInvalidResourceHandle;
    *event = {found->second, found->second->queued()};
    return cudaSuccess;
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return call([&] { return as_device([&] { event->reach(); }); });
}
