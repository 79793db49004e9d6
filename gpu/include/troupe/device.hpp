#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace troupe {

/// The `device` key of a job file.
enum class device_choice { automatic, cpu, cuda };

/// Which device does the work.
struct device_options {
  /// `automatic` takes the GPU if there is one and the work is large. `cuda` never falls back.
  device_choice choice = device_choice::automatic;

  /// Which GPU, modulo their number. Ranks on one node pass their place among that node's ranks.
  unsigned gpu = 0;

  /// How many users, such as ranks, share the node's GPUs and so their memory.
  unsigned sharers = 1;
};

struct gpu_description {
  std::string name;
  int compute_capability = 0;  ///< 90 for 9.0.
  std::size_t memory = 0;
  std::string uuid{};  ///< As nvidia-smi shows it.
};

struct gpu_list {
  std::vector<gpu_description> gpus;
  std::string why_none;  ///< Such as a missing driver, or a build without CUDA.
};

/// The GPUs that this process can use. The first call starts CUDA, which may take a second.
const gpu_list& find_gpus();

}  // namespace troupe
