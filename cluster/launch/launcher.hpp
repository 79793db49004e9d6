#pragma once

#include <chrono>
#include <string>

namespace troupe::cluster {

/// For a rank that is about to abort the job. Open MPI's mpirun ends the ranks, but then waits for
/// its daemon on a host that is cut off, until TCP gives up. So if mpirun started this rank itself,
/// this leaves a process behind that kills it, unless it soon exits on its own.
void ensure_mpirun_exits();

/// Bypasses the output relay, which needs rank 0. A full pipe must not keep the job alive.
void print_fatal_error(const std::string& text);

[[noreturn]] void exit_as_failed();

/// Ends the process with a message if it has not exited `patience` from now. For a program whose
/// ranks all exit at once: `MPI_Finalize` waits for ever for one that was stopped on its way out.
void limit_time_to_exit(int rank, std::chrono::duration<double> patience);

}  // namespace troupe::cluster
