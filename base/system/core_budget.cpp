#include "base/system/core_budget.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <set>
#include <sstream>

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include "base/files/file.hpp"
#include "base/system/cgroups.hpp"

namespace troupe::base {

namespace fs = std::filesystem;

namespace {

std::vector<int> affinity_of(pid_t process) {
  std::array<cpu_set_t, 16> mask{};
  std::vector<int> cores;
  if (sched_getaffinity(process, sizeof mask, mask.data()) != 0)
    return cores;
  for (int core = 0; core < static_cast<int>(sizeof mask * 8); ++core)
    if (CPU_ISSET_S(core, sizeof mask, mask.data()))
      cores.push_back(core);
  return cores;
}

/// The quota that one folder of a version 1 or 2 hierarchy sets, or 0.
double quota_in(const fs::path& folder) {
  const auto text = [&](const char* name) { return try_read_text(folder / name).value_or(""); };
  std::istringstream numbers{text("cpu.max") + text("cpu.cfs_quota_us") +
                             text("cpu.cfs_period_us")};
  double time = 0;
  double period = 0;
  return numbers >> time >> period && time > 0 && period > 0 ? time / period : 0;
}

}  // namespace

void read_cgroup_quota(core_claim& claim, const std::string& membership, const std::string& root) {
  for (const cgroup& group : binding_cgroups("cpu", membership, root)) {
    const double quota = quota_in(group.folder);
    if (quota > 0 && (claim.quota == 0 || quota <= claim.quota)) {
      claim.quota = quota;
      claim.quota_group = group.folder;
    }
  }
}

core_claim core_claim::of_this_process() {
  core_claim claim;
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  claim.host = name.data();
  claim.cores = affinity_of(0);
  // The second is for Open MPI 5, which does not say whether it has bound the rank.
  if (std::getenv("OMPI_MCA_orte_bound_at_launch") != nullptr ||
      std::getenv("PRTE_LAUNCHED") != nullptr)
    claim.launcher_cores = affinity_of(getppid());
  read_cgroup_quota(claim, try_read_text("/proc/self/cgroup").value_or(""), "/sys/fs/cgroup");
  return claim;
}

std::vector<core_budget> share_cores(std::span<const core_claim> ranks) {
  struct users {
    std::map<int, int> of_core;
    std::map<std::string, int> of_quota;
  };
  std::map<std::string, users> hosts;
  for (const core_claim& claim : ranks) {
    users& here = hosts[claim.host];
    for (const int core : claim.cores)
      ++here.of_core[core];
    ++here.of_quota[claim.quota_group];
  }
  std::vector<core_budget> budgets;
  for (const core_claim& claim : ranks) {
    users& here = hosts[claim.host];
    double share = 1e-6;  // Keeps three thirds from rounding down.
    for (const int core : claim.cores)
      share += 1.0 / here.of_core[core];
    if (claim.quota > 0)
      share = std::min(share, claim.quota / here.of_quota[claim.quota_group] + 1e-6);
    budgets.push_back({std::max(1U, static_cast<unsigned>(share)), share < 1});
  }
  return budgets;
}

std::optional<std::string> unused_cores_warning(std::span<const core_claim> ranks) {
  std::map<std::string, std::set<int>> used;
  for (const core_claim& claim : ranks)
    used[claim.host].insert(claim.cores.begin(), claim.cores.end());
  for (const core_claim& claim : ranks) {
    std::size_t offered = claim.launcher_cores.size();
    if (claim.quota > 0)
      offered = std::min(offered, static_cast<std::size_t>(std::ceil(claim.quota)));
    if (used[claim.host].size() < offered)
      return fmt::format(
          "mpirun bound the ranks on {} to {} of its {} cores; pass --bind-to none to use them all",
          claim.host, used[claim.host].size(), offered);
  }
  return std::nullopt;
}

}  // namespace troupe::base
