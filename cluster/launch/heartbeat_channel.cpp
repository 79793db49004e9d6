#include "cluster/launch/heartbeat_channel.hpp"

#include <cstdlib>
#include <thread>

#include <troupe/error.hpp>

namespace troupe::cluster {

heartbeat_channel::heartbeat_channel(MPI_Comm ranks) {
  MPI_Comm_dup(ranks, &ranks_);
  MPI_Comm_set_errhandler(ranks_, MPI_ERRORS_ARE_FATAL);
  MPI_Recv_init(&incoming_.value, 1, MPI_INT, MPI_ANY_SOURCE, 0, ranks_, &incoming_.request);
  MPI_Start(&incoming_.request);
}

void heartbeat_channel::send(int to, int value) {
  transfer& added = outgoing_.emplace_back(transfer{value});
  MPI_Isend(&added.value, 1, MPI_INT, to, 0, ranks_, &added.request);
  is_flushed();
}

std::optional<int> heartbeat_channel::receive() {
  int complete = 0;
  MPI_Test(&incoming_.request, &complete, MPI_STATUS_IGNORE);
  if (complete == 0)
    return std::nullopt;
  const int arrived = incoming_.value;
  MPI_Start(&incoming_.request);
  return arrived;
}

bool heartbeat_channel::is_flushed() {
  outgoing_.remove_if([](transfer& each) {
    int complete = 0;
    MPI_Test(&each.request, &complete, MPI_STATUS_IGNORE);
    return complete != 0;
  });
  return outgoing_.empty();
}

void heartbeat_channel::close() {
  MPI_Cancel(&incoming_.request);
  MPI_Wait(&incoming_.request, MPI_STATUS_IGNORE);
  MPI_Request_free(&incoming_.request);
  MPI_Comm_free(&ranks_);
}

void heartbeat_channel::abort_job() {
  constexpr int status = static_cast<int>(exit_status::failed);
  // MPI_Abort waits for the launcher, which may be out of reach.
  std::thread{[] {
    std::this_thread::sleep_for(std::chrono::seconds{3});
    std::_Exit(status);
  }}.detach();
  MPI_Abort(ranks_, status);
  std::_Exit(status);
}

}  // namespace troupe::cluster
