#pragma once

#include <filesystem>
#include <sstream>
#include <string>
#include <vector>

namespace troupe::base {

struct cgroup {
  std::filesystem::path folder;
  bool version_1 = false;
};

/// The cgroups whose limits of one sort, such as "cpu", bind a process: its own, then their
/// ancestors. `membership` is the text of /proc/self/cgroup, and `root` is where they are mounted.
inline std::vector<cgroup> binding_cgroups(const std::string& controller,
                                           const std::string& membership,
                                           const std::filesystem::path& root) {
  std::vector<cgroup> found;
  std::istringstream lines{membership};
  for (std::string id, controllers, group; std::getline(lines, id, ':') &&
                                           std::getline(lines, controllers, ':') &&
                                           std::getline(lines, group);) {
    const bool version_1 = !controllers.empty();
    if (version_1 && (',' + controllers + ',').find(',' + controller + ',') == std::string::npos)
      continue;
    for (std::filesystem::path at = group;; at = at.parent_path()) {
      found.push_back({root / controllers / at.relative_path(), version_1});
      if (!at.has_relative_path())
        break;
    }
  }
  return found;
}

}  // namespace troupe::base
