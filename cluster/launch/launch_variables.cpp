#include "cluster/launch/launch_variables.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/core/messages.hpp"

namespace troupe::cluster {

namespace {

struct launcher_variables {
  std::string_view launcher;
  const char* mark;  // Only a task of this launcher has it.
  const char* rank;
  const char* tasks;
};

/// An mpirun may start its daemons with srun, whose variables then reach the ranks. So srun is
/// last.
constexpr auto launchers = std::to_array<launcher_variables>({
    {"Open MPI's mpirun", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"MVAPICH's mpirun_rsh", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
    {"a PMI launcher such as MPICH's mpiexec", "PMI_RANK", "PMI_RANK", "PMI_SIZE"},
    {"MPICH's mpiexec", "PMI_ID", "PMI_ID", "MPI_LOCALNRANKS"},
    {"Cray's PALS", "PALS_RANKID", "PALS_RANKID", "PALS_LOCAL_SIZE"},
    {"a PMIx launcher", "PMIX_RANK", "PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
    {"srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
});

int number_or_zero(const char* variable) {
  const char* const text = std::getenv(variable);
  return text != nullptr ? base::parse_number<int>(text).value_or(0) : 0;
}

}  // namespace

std::optional<launch_facts> read_launch_variables() {
  const char* const alone = std::getenv("TROUPE_ALONE");
  if (alone != nullptr && *alone != '\0' && std::string_view{alone} != "0")
    return std::nullopt;
  const auto* const found = std::ranges::find_if(
      launchers, [](const launcher_variables& each) { return std::getenv(each.mark) != nullptr; });
  if (found == launchers.end())
    return std::nullopt;
  const int rank = number_or_zero(found->rank);
  const int tasks = number_or_zero(found->tasks);
  // A step of one task without PMI, such as an interactive shell, needs no MPI.
  if (found == &launchers.back() && tasks == 1)
    return std::nullopt;
  return launch_facts{found->launcher, rank, std::max(tasks, rank + 1),
                      tasks > rank ? fmt::format("{}={}", found->tasks, tasks)
                                   : fmt::format("{}={}", found->rank, rank)};
}

bool launched_by_hydra() {
  return std::getenv("MPI_LOCALNRANKS") != nullptr;
}

}  // namespace troupe::cluster
