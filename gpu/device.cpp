#include <filesystem>

#include <dlfcn.h>

#include <troupe/device.hpp>
#include <troupe/error.hpp>

#include "base/core/messages.hpp"
#include "base/system/helpers.hpp"
#include "gpu/backends.hpp"

namespace troupe {
namespace {

struct cuda_library {
  const gpu::cuda_backend* backend = nullptr;
  gpu_list found;
};

/// A function from one of the libraries that are installed beside this one. The library stays open,
/// since its threads and exit handlers may outlive any user.
template <class Function>
Function* entry_point(const char* name, const char* symbol) {
  void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  // Sanitizers and profilers wrap dlopen, which then ignores this library's search path.
  const auto beside = base::library_folder() / name;
  if (std::error_code ignored; library == nullptr && exists(beside, ignored))
    library = dlopen(beside.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, symbol) : nullptr;
  if (entry == nullptr)
    base::fail("{} was not built, or cannot be loaded: {}", name, dlerror());
  return reinterpret_cast<Function*>(entry);
}

cuda_library load() {
  cuda_library result;
  try {
    result.backend =
        entry_point<decltype(troupe_cuda_backend)>("libtroupe_cuda.so", "troupe_cuda_backend")();
    result.found.gpus = result.backend->devices();
  } catch (const std::exception& problem) {
    result.found.why_none = problem.what();
  }
  return result;
}

const cuda_library& cuda() {
  static const cuda_library library = load();
  return library;
}

}  // namespace

const gpu_list& find_gpus() {
  return cuda().found;
}

std::unique_ptr<gpu::cpu_device> gpu::open_cpu(pool& threads) {
  static auto* const make =
      entry_point<decltype(troupe_new_cpu_device)>("libtroupe_cpu.so", "troupe_new_cpu_device");
  return std::unique_ptr<cpu_device>{make(threads)};
}

const gpu::expression::vector_kernels& gpu::open_expression_kernels() {
  static auto* const best = entry_point<decltype(troupe_expression_kernels)>(
      "libtroupe_cpu.so", "troupe_expression_kernels");
  return *best();
}

std::unique_ptr<gpu::cuda_device> gpu::open_gpu(const device_options& options) {
  const auto& [gpus, why_none] = find_gpus();
  if (gpus.empty())
    base::refuse({}, "the device is cuda, but there is no GPU: {}", why_none);
  const std::size_t index = options.gpu % gpus.size();
  // Users take the GPUs in turn, so the first few GPUs may have one user more.
  const std::size_t users =
      options.sharers / gpus.size() + (index < options.sharers % gpus.size() ? 1 : 0);
  // An eighth of a share is left for the user's context, code and stacks, which the driver holds.
  const std::size_t share = users > 1 ? gpus[index].memory / users : 0;
  const std::size_t limit = share - share / 8;
  return cuda().backend->open(static_cast<int>(index), limit);
}

bool gpu::can_compile_for_gpu() {
  if (find_gpus().gpus.empty())
    return false;
  try {
    cuda().backend->require_compiler();
    return true;
  } catch (const error&) {
    return false;
  }
}

}  // namespace troupe
