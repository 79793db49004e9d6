#include "base/system/visible_gpus.hpp"

#include <cstdlib>
#include <filesystem>
#include <map>
#include <sstream>

#include <unistd.h>

#include "base/core/messages.hpp"
#include "base/files/envelope.hpp"
#include "base/files/file.hpp"

namespace troupe::base {

namespace {

std::string field_of(const std::string& text, std::string_view label) {
  std::string word;
  if (const std::size_t at = text.find(label); at != std::string::npos)
    std::istringstream{text.substr(at + label.size())} >> word;
  return word;
}

/// The UUID of each GPU whose device file this process may open, or that file if the driver does
/// not tell. A cgroup hides the GPUs of other tasks, and each task then counts its own from 0.
std::vector<std::string> reachable_gpus(const std::string& root) {
  constexpr int most_device_files = 64;
  std::map<std::string, std::string> uuids;
  std::error_code no_driver;
  for (const auto& gpu :
       std::filesystem::directory_iterator{root + "/proc/driver/nvidia/gpus", no_driver}) {
    const std::string text = try_read_text(gpu.path() / "information").value_or("");
    uuids[field_of(text, "Device Minor:")] = field_of(text, "GPU UUID:");
  }
  std::vector<std::string> found;
  for (int minor = 0; minor < most_device_files; ++minor) {
    const std::string file = fmt::format("{}/dev/nvidia{}", root, minor);
    const std::string& uuid = uuids[std::to_string(minor)];
    if (access(file.c_str(), W_OK) == 0)
      found.push_back(uuid.starts_with("GPU-") && uuid.find('?') == std::string::npos ? uuid
                                                                                      : file);
  }
  return found;
}

}  // namespace

std::vector<visible_gpu> visible_gpus(const std::string& root) {
  const std::vector<std::string> reachable = reachable_gpus(root);
  std::vector<visible_gpu> found;
  const char* const listed = std::getenv("CUDA_VISIBLE_DEVICES");
  if (listed == nullptr) {
    for (const std::string& uuid : reachable)
      found.push_back({std::to_string(found.size()), checksum(uuid)});
    return found;
  }
  // As for CUDA, the list ends at the first entry that is no GPU, such as -1.
  std::istringstream list{listed};
  for (std::string name; std::getline(list >> std::ws, name, ',');) {
    name.erase(name.find_last_not_of(' ') + 1);
    const auto number = parse_number<std::size_t>(name);
    if (!number && !name.starts_with("GPU-") && !name.starts_with("MIG-"))
      break;
    const auto meant =
        number
            ? reachable.begin() + static_cast<std::ptrdiff_t>(std::min(*number, reachable.size()))
            : std::ranges::find_if(reachable,
                                   [&](const std::string& uuid) { return uuid.starts_with(name); });
    if (std::ranges::count(found, name, &visible_gpu::name) == 0)
      found.push_back({name, checksum(meant != reachable.end() ? *meant : name)});
  }
  return found;
}

}  // namespace troupe::base
