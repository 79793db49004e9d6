#pragma once

#include <list>
#include <optional>

#include <mpi.h>

namespace troupe::cluster {

/// Carries single numbers between ranks on a communicator of its own, so that they pass while the
/// transport is held up by a slow frame handler. One thread at a time uses it.
class heartbeat_channel {
 public:
  /// Collective.
  explicit heartbeat_channel(MPI_Comm ranks);
  heartbeat_channel(const heartbeat_channel&) = delete;
  heartbeat_channel& operator=(const heartbeat_channel&) = delete;
  ~heartbeat_channel() = default;

  /// Neither blocks.
  void send(int to, int value);
  std::optional<int> receive();

  /// Whether MPI has taken everything that was sent.
  bool is_flushed();

  /// Collective. Call it when all is flushed and nothing more will arrive.
  void close();

  /// Asks the launcher to end all ranks, with the status of a failed job.
  [[noreturn]] void abort_job();

 private:
  struct transfer {
    int value = 0;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  MPI_Comm ranks_ = MPI_COMM_NULL;
  transfer incoming_;
  std::list<transfer> outgoing_;  // MPI holds the addresses of its elements.
};

}  // namespace troupe::cluster
