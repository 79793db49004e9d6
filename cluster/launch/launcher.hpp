#pragma once

namespace troupe::cluster {

/// For a rank that is about to abort the job. Open MPI's mpirun ends the ranks, but then waits for
/// its daemon on a host that is cut off, until TCP gives up. So if mpirun started this rank itself,
/// this leaves a process behind that kills it, unless it soon exits on its own.
void ensure_mpirun_exits();

}  // namespace troupe::cluster
