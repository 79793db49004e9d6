#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace troupe::sort {

/// The bytes that this process could still take: what the kernel calls available, or less if a
/// cgroup says so. `root` is put before the paths in /proc and /sys.
std::uint64_t available_memory(const std::string& root = {});

/// Such as `1.5 GiB`.
std::string describe_bytes(std::uint64_t bytes);

}  // namespace troupe::sort
