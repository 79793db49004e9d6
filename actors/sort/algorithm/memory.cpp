#include "actors/sort/algorithm/memory.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <limits>
#include <sstream>

#include <fmt/format.h>

#include "base/files/file.hpp"
#include "base/system/cgroups.hpp"

namespace troupe::sort {

namespace fs = std::filesystem;

namespace {

constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max();
constexpr std::string_view prefixes = "KMGTPE";

/// The number after the word `key` in a file, or the number that starts the file.
std::optional<std::uint64_t> number_in(const fs::path& file, std::string_view key = {}) {
  std::istringstream words{base::try_read_text(file).value_or("")};
  for (std::string word; word != key && words >> word;) {
  }
  std::uint64_t number = 0;
  return words >> number ? std::optional{number} : std::nullopt;
}

/// What one folder of a version 1 or 2 hierarchy leaves. Cached files give way, so they are free.
std::uint64_t room_in(const fs::path& folder, bool version_1) {
  const auto limit = number_in(folder / (version_1 ? "memory.limit_in_bytes" : "memory.max"));
  if (!limit)
    return unlimited;
  std::uint64_t used =
      number_in(folder / (version_1 ? "memory.usage_in_bytes" : "memory.current")).value_or(0);
  for (const std::string cache : {"active_file", "inactive_file"}) {
    const std::string key = version_1 ? "total_" + cache : cache;
    used -= std::min(used, number_in(folder / "memory.stat", key).value_or(0));
  }
  return *limit - std::min(*limit, used);
}

}  // namespace

std::uint64_t available_memory(const std::string& root) {
  const auto kibibytes = number_in(root + "/proc/meminfo", "MemAvailable:");
  std::uint64_t room = kibibytes ? *kibibytes * 1024 : unlimited;
  const std::string membership = base::try_read_text(root + "/proc/self/cgroup").value_or("");
  for (const base::cgroup& group :
       base::binding_cgroups("memory", membership, root + "/sys/fs/cgroup"))
    room = std::min(room, room_in(group.folder, group.version_1));
  return room;
}

std::string describe_bytes(std::uint64_t bytes) {
  auto amount = static_cast<double>(bytes) / 1024;
  std::size_t power = 0;
  for (; amount >= 1024; ++power)
    amount /= 1024;
  return fmt::format("{:.1f} {}iB", amount, prefixes[power]);
}

}  // namespace troupe::sort
