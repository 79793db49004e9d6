#pragma once

#include <string>

namespace troupe::gpu {

struct compiled_source {
  std::string cubin;  ///< PTX for a GPU that NVRTC does not know.
  std::string log;    ///< Warnings, such as of register spills.
};

/// NVRTC. It is opened only now, so that sorting works on a machine that has just the driver.
class runtime_compiler {
 public:
  /// Throws `error` if the library cannot be loaded. It stays open.
  explicit runtime_compiler(const std::string& library);

  /// The one that belongs to the CUDA runtime in this library.
  static const runtime_compiler& standard();

  /// For `compute_capability`, which is 90 for 9.0. Throws `error` with the compiler's messages.
  [[nodiscard]] compiled_source compile(const std::string& source, int compute_capability) const;

 private:
  template <class Function>
  Function* find(const char* name) const;

  void* library_;
};

}  // namespace troupe::gpu
