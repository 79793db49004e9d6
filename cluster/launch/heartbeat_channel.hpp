#pragma once

#include <cstdlib>
#include <list>
#include <optional>
#include <thread>

#include <mpi.h>

#include <troupe/error.hpp>

#include "cluster/transport/ulfm.hpp"
#include "cluster/transport/wildcard_receive.hpp"

namespace troupe::cluster {

/// Carries single numbers between ranks on a communicator of its own, so that they pass while the
/// transport is held up by a slow frame handler. One thread at a time uses it.
class heartbeat_channel {
 public:
  /// Collective.
  heartbeat_channel(MPI_Comm ranks, bool survives) : survives_{survives} {
    MPI_Comm_dup(ranks, &ranks_);
    MPI_Comm_set_errhandler(ranks_, survives ? MPI_ERRORS_RETURN : MPI_ERRORS_ARE_FATAL);
    start_receive();
  }

  heartbeat_channel(const heartbeat_channel&) = delete;
  heartbeat_channel& operator=(const heartbeat_channel&) = delete;
  ~heartbeat_channel() = default;

  /// Neither blocks.
  void send(int to, int value) {
    transfer& added = outgoing_.emplace_back(transfer{value});
    MPI_Isend(&added.value, sizeof value, MPI_BYTE, to, 0, ranks_, &added.request);
    is_flushed();
  }

  std::optional<int> receive() {
    int complete = 0;
    if (MPI_Status status; receive_.test(complete, status) != MPI_SUCCESS)
      ulfm::acknowledge_deaths(ranks_);
    if (complete == 0)
      return std::nullopt;
    const int arrived = incoming_;
    start_receive();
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
    receive_.cancel();
    if (!survives_)
      MPI_Comm_free(&ranks_);
  }

  /// Asks the launcher to end all ranks, with the status of a failed job.
  [[noreturn]] static void abort_job() {
    constexpr int status = static_cast<int>(exit_status::failed);
    const auto exit_soon = [] {
      std::this_thread::sleep_for(std::chrono::seconds{3});
      std::_Exit(status);
    };
    // MPI_Abort waits for the launcher, which may be out of reach.
    std::thread{exit_soon}.detach();
    // MPICH's calls `exit` instead, whose other handlers would shut the runtime down in good order.
    std::atexit(exit_soon);
    // For any other communicator, MPICH asks the ranks themselves, and a stopped one cannot obey.
    MPI_Abort(MPI_COMM_WORLD, status);
    std::_Exit(status);
  }

 private:
  struct transfer {
    int value = 0;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  void start_receive() { receive_.start(std::as_writable_bytes(std::span{&incoming_, 1}), ranks_); }

  bool survives_;
  MPI_Comm ranks_ = MPI_COMM_NULL;
  int incoming_ = 0;
  wildcard_receive receive_;
  std::list<transfer> outgoing_;  // MPI holds the addresses of its elements.
};

}  // namespace troupe::cluster
