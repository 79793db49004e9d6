#include "gpu/cuda/expression/runtime_compiler.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include <cuda_runtime.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include <troupe/error.hpp>

#define TROUPE_NVRTC(name) find<decltype(name)>(#name)

namespace troupe::gpu {

runtime_compiler::runtime_compiler(const std::string& library)
    : library_{dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL)} {
  if (library_ == nullptr) {
    throw error{std::string{"an expression on the GPU needs NVRTC, which cannot be loaded: "} +
                dlerror() + ". Add the CUDA toolkit's libraries to LD_LIBRARY_PATH"};
  }
}

const runtime_compiler& runtime_compiler::standard() {
#ifdef TROUPE_NVRTC_LIBRARY
  static const runtime_compiler compiler{TROUPE_NVRTC_LIBRARY};
#else
  static const runtime_compiler compiler{"libnvrtc.so." + std::to_string(CUDART_VERSION / 1000)};
#endif
  return compiler;
}

template <class Function>
Function* runtime_compiler::find(const char* name) const {
  void* function = dlsym(library_, name);
  if (function == nullptr)
    throw error{std::string{"NVRTC has no function "} + name};
  return reinterpret_cast<Function*>(function);
}

compiled_source runtime_compiler::compile(const std::string& source, int compute_capability) const {
  const auto check = [&](nvrtcResult status, const std::string& what) {
    if (status != NVRTC_SUCCESS)
      throw error{"NVRTC failed to " + what + ": " + TROUPE_NVRTC(nvrtcGetErrorString)(status)};
  };
  auto* const destroy = TROUPE_NVRTC(nvrtcDestroyProgram);
  nvrtcProgram program = nullptr;
  check(TROUPE_NVRTC(nvrtcCreateProgram)(&program, source.c_str(), "objective.cu", 0, nullptr,
                                         nullptr),
        "create a program");
  const std::unique_ptr<nvrtcProgram, decltype(destroy)> owner{&program, destroy};

  int count = 0;
  check(TROUPE_NVRTC(nvrtcGetNumSupportedArchs)(&count), "count its architectures");
  std::vector<int> known(count);
  check(TROUPE_NVRTC(nvrtcGetSupportedArchs)(known.data()), "list its architectures");
  // A cubin, unlike PTX, loads under a driver that is some minor versions older than NVRTC. A GPU
  // that is newer than NVRTC has a driver that compiles PTX for it.
  const auto older = std::ranges::upper_bound(known, compute_capability);
  const int nearest = older != known.begin() ? older[-1] : compute_capability;
  const bool as_ptx = nearest != compute_capability;
  const std::string target =
      (as_ptx ? "--gpu-architecture=compute_" : "--gpu-architecture=sm_") + std::to_string(nearest);
  const std::array options{target.c_str(), "--std=c++17", "--fmad=false",
                           "--ptxas-options=--warn-on-spills"};
  const nvrtcResult status =
      TROUPE_NVRTC(nvrtcCompileProgram)(program, static_cast<int>(options.size()), options.data());

  compiled_source result;
  std::size_t size = 0;
  check(TROUPE_NVRTC(nvrtcGetProgramLogSize)(program, &size), "measure its log");
  result.log.resize(size);
  check(TROUPE_NVRTC(nvrtcGetProgramLog)(program, result.log.data()), "give its log");
  std::erase(result.log, '\0');
  if (status != NVRTC_SUCCESS) {
    throw error{"NVRTC cannot compile the expression for sm_" + std::to_string(compute_capability) +
                ": " + TROUPE_NVRTC(nvrtcGetErrorString)(status) + "\n" + result.log};
  }
  check((as_ptx ? TROUPE_NVRTC(nvrtcGetPTXSize) : TROUPE_NVRTC(nvrtcGetCUBINSize))(program, &size),
        "measure its code");
  result.cubin.resize(size);
  check((as_ptx ? TROUPE_NVRTC(nvrtcGetPTX) : TROUPE_NVRTC(nvrtcGetCUBIN))(program,
                                                                           result.cubin.data()),
        "give its code");
  return result;
}

}  // namespace troupe::gpu
