#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace troupe::base {

struct visible_gpu {
  std::string name;            ///< What selects it in `CUDA_VISIBLE_DEVICES`.
  std::uint64_t identity = 0;  ///< A hash of its UUID, where the driver tells that.
};

/// The GPUs in `CUDA_VISIBLE_DEVICES`, or else those whose device files this process may open, in
/// the order in which CUDA numbers them. It does not start CUDA. Tests give another `root` for /dev
/// and /proc.
std::vector<visible_gpu> visible_gpus(const std::string& root = "");

}  // namespace troupe::base
