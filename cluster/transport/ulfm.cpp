#include "cluster/transport/ulfm.hpp"

#include <cstdlib>
#include <numeric>

#if __has_include(<mpi-ext.h>) && defined(OPEN_MPI)
#include <mpi-ext.h>
#endif

namespace troupe::cluster::ulfm {

#ifdef OMPI_HAVE_MPIX_COMM_ACK_FAILED

bool is_built_in() {
  return true;
}

bool is_enabled() {
  int* enabled = nullptr;
  int found = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPIX_FT, &enabled, &found);
  return found != 0 && *enabled != 0;
}

damage assess(int code, MPI_Comm ranks) {
  int kind = MPI_SUCCESS;
  MPI_Error_class(code, &kind);
  if (kind == MPIX_ERR_PROC_FAILED_PENDING)
    return damage::pending;
  if (kind == MPIX_ERR_PROC_FAILED)
    return damage::failed;
  if (kind != MPI_SUCCESS) {
    MPI_Comm_set_errhandler(ranks, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_call_errhandler(ranks, code);
  }
  return damage::none;
}

std::vector<int> acknowledge_deaths(MPI_Comm ranks) {
  MPI_Group everyone = MPI_GROUP_NULL;
  MPI_Group dead = MPI_GROUP_NULL;
  MPI_Comm_group(ranks, &everyone);
  MPIX_Comm_get_failed(ranks, &dead);
  int count = 0;
  int acknowledged = 0;
  MPI_Group_size(dead, &count);
  MPIX_Comm_ack_failed(ranks, count, &acknowledged);
  std::vector<int> positions(count);
  std::vector<int> found(count);
  std::iota(positions.begin(), positions.end(), 0);
  MPI_Group_translate_ranks(dead, count, positions.data(), everyone, found.data());
  MPI_Group_free(&dead);
  MPI_Group_free(&everyone);
  return found;
}

MPI_Request start_barrier(MPI_Comm ranks, int& flag) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPIX_Comm_iagree(ranks, &flag, &request);
  return request;
}

#else

bool is_built_in() {
  return false;
}

bool is_enabled() {
  std::abort();
}

damage assess(int /*code*/, MPI_Comm /*ranks*/) {
  std::abort();
}

std::vector<int> acknowledge_deaths(MPI_Comm /*ranks*/) {
  std::abort();
}

MPI_Request start_barrier(MPI_Comm /*ranks*/, int& /*flag*/) {
  std::abort();
}

#endif

}  // namespace troupe::cluster::ulfm
