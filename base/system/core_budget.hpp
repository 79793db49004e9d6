#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace troupe::base {

/// What the operating system lets one process use.
struct core_claim {
  std::string host;
  std::vector<int> cores;           ///< The affinity mask.
  std::vector<int> launcher_cores;  ///< The mask before mpirun bound the rank; else empty.
  double quota = 0;                 ///< Cores' worth of time that the cgroup allows; 0 for any.
  std::string quota_group;          ///< The cgroup that sets the quota.

  static core_claim of_this_process();

  void serialize(auto& archive) { archive(host, cores, launcher_cores, quota, quota_group); }
};

/// One rank's share of its node.
struct core_budget {
  unsigned cores = 1;
  bool oversubscribed = false;  ///< The rank has less than one core to itself, so must not spin.

  void serialize(auto& archive) { archive(cores, oversubscribed); }
};

/// Divides each core among the ranks that may run on it, and each quota among its ranks.
std::vector<core_budget> share_cores(std::span<const core_claim> ranks);

/// A warning if the launcher's binding leaves cores of some node unused.
std::optional<std::string> unused_cores_warning(std::span<const core_claim> ranks);

/// Fills in the tightest quota of the cgroups in `membership`, the text of /proc/self/cgroup.
void read_cgroup_quota(core_claim& claim, const std::string& membership, const std::string& root);

}  // namespace troupe::base
