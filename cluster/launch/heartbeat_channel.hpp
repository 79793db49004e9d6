#pragma once

#include <cstdlib>
#include <list>
#include <optional>
#include <thread>

#include <mpi.h>

#include <troupe/error.hpp>

#include "cluster/transport/ulfm.hpp"

namespace troupe::cluster {

/// Carries single numbers between ranks on a communicator of its own, so that they pass while the
/// transport is held up by a slow frame handler. One thread at a time uses it.
class heartbeat_channel {
 public:
  /// Collective.
  heartbeat_channel(MPI_Comm ranks, bool survives) : survives_{survives} {
    MPI_Comm_dup(ranks, &ranks_);
    MPI_Comm_set_errhandler(ranks_, survives ? MPI_ERRORS_RETURN : MPI_ERRORS_ARE_FATAL);
    MPI_Recv_init(&incoming_.value, 1, MPI_INT, MPI_ANY_SOURCE, 0, ranks_, &incoming_.request);
    MPI_Start(&incoming_.request);
  }

  heartbeat_channel(const heartbeat_channel&) = delete;
  heartbeat_channel& operator=(const heartbeat_channel&) = delete;
  ~heartbeat_channel() = default;

  /// Neither blocks.
  void send(int to, int value) {
    transfer& added = outgoing_.emplace_back(transfer{value});
    MPI_Isend(&added.value, 1, MPI_INT, to, 0, ranks_, &added.request);
    is_flushed();
  }

  std::optional<int> receive() {
    int complete = 0;
    if (MPI_Test(&incoming_.request, &complete, MPI_STATUS_IGNORE) != MPI_SUCCESS)
      ulfm::acknowledge_deaths(ranks_);
    if (complete == 0)
      return std::nullopt;
    const int arrived = incoming_.value;
    MPI_Start(&incoming_.request);
    return arrived;
  }

  /// Whether MPI has taken everything that was sent.
  bool is_flushed() {
    outgoing_.remove_if([](transfer& each) {
      int complete = 0;
      return MPI_Test(&each.request, &complete, MPI_STATUS_IGNORE) != MPI_SUCCESS || complete != 0;
    });
    return outgoing_.empty();
  }

  /// Collective. Call it when all is flushed and nothing more will arrive. Where ranks may die,
  /// that cannot be known, so the communicator stays.
  void close() {
    MPI_Cancel(&incoming_.request);
    MPI_Wait(&incoming_.request, MPI_STATUS_IGNORE);
    MPI_Request_free(&incoming_.request);
    if (!survives_)
      MPI_Comm_free(&ranks_);
  }

  /// Asks the launcher to end all ranks, with the status of a failed job.
  [[noreturn]] void abort_job() {
    constexpr int status = static_cast<int>(exit_status::failed);
    // MPI_Abort waits for the launcher, which may be out of reach.
    std::thread{[] {
      std::this_thread::sleep_for(std::chrono::seconds{3});
      std::_Exit(status);
    }}.detach();
    MPI_Abort(ranks_, status);
    std::_Exit(status);
  }

 private:
  struct transfer {
    int value = 0;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  bool survives_;
  MPI_Comm ranks_ = MPI_COMM_NULL;
  transfer incoming_;
  std::list<transfer> outgoing_;  // MPI holds the addresses of its elements.
};

}  // namespace troupe::cluster
