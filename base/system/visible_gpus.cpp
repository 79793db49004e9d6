#include "base/system/visible_gpus.hpp"

#include <cstdlib>
#include <sstream>

#include <unistd.h>

#include "base/core/messages.hpp"
#include "base/files/envelope.hpp"

namespace troupe::base {

std::vector<visible_gpu> visible_gpus() {
  constexpr int most_device_files = 64;
  // A cgroup hides the GPUs of other tasks, and each task then counts its own from 0.
  std::vector<std::string> files;
  for (int minor = 0; minor < most_device_files; ++minor) {
    if (std::string file = fmt::format("/dev/nvidia{}", minor); access(file.c_str(), W_OK) == 0)
      files.push_back(std::move(file));
  }
  std::vector<visible_gpu> found;
  const char* const listed = std::getenv("CUDA_VISIBLE_DEVICES");
  if (listed == nullptr) {
    for (const std::string& file : files)
      found.push_back({std::to_string(found.size()), checksum(file)});
    return found;
  }
  // As for CUDA, the list ends at the first entry that is no GPU, such as -1.
  std::istringstream list{listed};
  for (std::string name; std::getline(list >> std::ws, name, ',');) {
    name.erase(name.find_last_not_of(' ') + 1);
    const auto number = parse_number<std::size_t>(name);
    if (!number && !name.starts_with("GPU-") && !name.starts_with("MIG-"))
      break;
    if (std::ranges::count(found, name, &visible_gpu::name) == 0)
      found.push_back({name, checksum(number && *number < files.size() ? files[*number] : name)});
  }
  return found;
}

}  // namespace troupe::base
