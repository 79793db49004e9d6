// Loads and launches what the stand-in for NVRTC has compiled.

#include <array>
#include <cstdint>
#include <cstring>
#include <list>
#include <memory>
#include <string>

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/gpu/emulator/runtime_api.hpp"

struct CUkern_st {
  void (*bind)(void** arguments, void* room, void (**run)(void*));
  void (*become_thread)(unsigned blocks, unsigned threads, unsigned block, unsigned thread,
                        double (*shuffle)(unsigned, double, int));
};

struct CUlib_st {
  ~CUlib_st() {
    if (object != nullptr)
      dlclose(object);
    close(file);
  }

  int file = memfd_create("cubin", MFD_CLOEXEC);  ///< Stays open, so that its path stays unique.
  void* object = nullptr;
  std::list<CUkern_st> kernels;
};

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code, void*, void**, unsigned,
                                void*, void**, unsigned) {
  return emulator::counted_call([&] {
    std::int64_t size = 0;
    std::memcpy(&size, code, sizeof size);
    auto loaded = std::make_unique<CUlib_st>();
    if (write(loaded->file, static_cast<const char*>(code) + sizeof size, size) == size)
      loaded->object = dlopen(("/proc/self/fd/" + std::to_string(loaded->file)).c_str(), RTLD_NOW);
    if (loaded->object == nullptr)
      return cudaErrorInvalidValue;
    *library = loaded.release();
    return cudaSuccess;
  });
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  delete library;
  return cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  return emulator::counted_call([&] {
    void* bind = dlsym(library->object, (std::string{name} + "_bind").c_str());
    if (bind == nullptr)
      return cudaErrorInvalidValue;
    library->kernels.push_back({reinterpret_cast<decltype(CUkern_st::bind)>(bind),
                                reinterpret_cast<decltype(CUkern_st::become_thread)>(
                                    dlsym(library->object, "become_thread"))});
    *kernel = &library->kernels.back();
    return cudaSuccess;
  });
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             std::size_t shared_bytes, cudaStream_t stream) {
  if (shared_bytes != 0)
    return cudaErrorInvalidValue;
  const CUkern_st entry = *static_cast<const CUkern_st*>(kernel);
  std::array<std::uint64_t, 32> room{};
  void (*run)(void*) = nullptr;
  entry.bind(arguments, room.data(), &run);
  return emulator::queue_kernel(stream, grid, block, [=]() mutable {
    entry.become_thread(gridDim.x, blockDim.x, blockIdx.x, threadIdx.x, __shfl_sync<double>);
    run(room.data());
  });
}
