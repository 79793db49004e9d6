#pragma once

// User-Level Failure Mitigation, the extension with which MPI goes on after a rank has died.

#include <vector>

#include <mpi.h>

namespace troupe::cluster::ulfm {

/// Whether the MPI that Troupe was built for has it. Only then may the other functions be called.
bool is_built_in();

/// Whether the launcher has switched it on. MPI must be running.
bool is_enabled();

/// What an error code from MPI means for a request.
enum class damage {
  none,
  pending,  ///< Some rank has died, and this receive from any rank goes on.
  failed,   ///< The rank at its other end has died.
};

/// Any other error ends the job.
damage assess(int code, MPI_Comm ranks);

/// All ranks that are known to be dead. Receives from any rank then work again.
std::vector<int> acknowledge_deaths(MPI_Comm ranks);

/// A barrier among the living. `flag` must outlive the request.
MPI_Request start_barrier(MPI_Comm ranks, int& flag);

}  // namespace troupe::cluster::ulfm
