#pragma once

#include <cstddef>
#include <span>

#include <mpi.h>

namespace troupe::cluster {

/// A receive from any rank, which is started again for each message. Calls return MPI's codes.
///
/// Open MPI gets a persistent request. But MPICH 5.0 on UCX never completes a receive from
/// `MPI_ANY_SOURCE` whose message has already come from another host. So with other MPIs, `test`
/// probes for a message, and then names its sender.
class wildcard_receive {
 public:
  /// Give the same arguments each time.
  int start(std::span<std::byte> into, MPI_Comm ranks) {
    into_ = into;
    ranks_ = ranks;
    if (probes)
      return MPI_SUCCESS;
    // MPI frees a request that fails.
    if (request_ == MPI_REQUEST_NULL)
      MPI_Recv_init(into.data(), size(), MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, ranks, &request_);
    return MPI_Start(&request_);
  }

  /// Of several on one communicator, test only the one that was started first.
  int test(int& complete, MPI_Status& status) {
    if (probes && request_ == MPI_REQUEST_NULL) {
      const int code = MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, ranks_, &complete, &status);
      if (code != MPI_SUCCESS || complete == 0)
        return code;
      MPI_Irecv(into_.data(), size(), MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG, ranks_,
                &request_);
    }
    return MPI_Test(&request_, &complete, &status);
  }

  /// For one that is started.
  void cancel() {
    if (request_ == MPI_REQUEST_NULL)
      return;
    MPI_Cancel(&request_);
    MPI_Wait(&request_, MPI_STATUS_IGNORE);
    if (request_ != MPI_REQUEST_NULL)
      MPI_Request_free(&request_);
  }

 private:
#ifdef OPEN_MPI
  static constexpr bool probes = false;
#else
  static constexpr bool probes = true;
#endif

  [[nodiscard]] int size() const { return static_cast<int>(into_.size()); }

  std::span<std::byte> into_;
  MPI_Comm ranks_ = MPI_COMM_NULL;
  MPI_Request request_ = MPI_REQUEST_NULL;
};

}  // namespace troupe::cluster
