#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace troupe::cluster {

/// What a launcher's variables say about this process.
struct launch_facts {
  std::string_view launcher;
  int rank = 0;
  int least_tasks = 1;   ///< Some launchers tell only how many are on this host.
  std::string evidence;  ///< Such as `PMI_SIZE=4`.
};

/// Nothing if no launcher started this process, or if `TROUPE_ALONE` says to ignore it.
std::optional<launch_facts> read_launch_variables();

/// Hydra is the mpiexec of MPICH and of the MPIs that derive from it.
bool launched_by_hydra();

}  // namespace troupe::cluster
