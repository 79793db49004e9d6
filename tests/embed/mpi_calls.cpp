#include "tests/embed/mpi_calls.hpp"

#include <mpi.h>
#include <sys/syscall.h>
#include <unistd.h>

troupe::test::mpi_call_counts troupe::test::mpi_calls;

// A program's own definition of an MPI function takes the place of the library's.
#define COUNT(name, parameters, arguments)                                                 \
  int name parameters {                                                                    \
    auto& counts = troupe::test::mpi_calls;                                                \
    ++(syscall(SYS_gettid) == getpid() ? counts.on_main_thread : counts.on_other_threads); \
    return P##name arguments;                                                              \
  }

// clang-format off
COUNT(MPI_Abort, (MPI_Comm a, int b), (a, b))
COUNT(MPI_Cancel, (MPI_Request* a), (a))
COUNT(MPI_Comm_call_errhandler, (MPI_Comm a, int b), (a, b))
COUNT(MPI_Comm_create_keyval,
      (MPI_Comm_copy_attr_function* a, MPI_Comm_delete_attr_function* b, int* c, void* d),
      (a, b, c, d))
COUNT(MPI_Comm_delete_attr, (MPI_Comm a, int b), (a, b))
COUNT(MPI_Comm_dup, (MPI_Comm a, MPI_Comm* b), (a, b))
COUNT(MPI_Comm_free, (MPI_Comm* a), (a))
COUNT(MPI_Comm_free_keyval, (int* a), (a))
COUNT(MPI_Comm_get_attr, (MPI_Comm a, int b, void* c, int* d), (a, b, c, d))
COUNT(MPI_Comm_group, (MPI_Comm a, MPI_Group* b), (a, b))
COUNT(MPI_Comm_rank, (MPI_Comm a, int* b), (a, b))
COUNT(MPI_Comm_set_attr, (MPI_Comm a, int b, void* c), (a, b, c))
COUNT(MPI_Comm_set_errhandler, (MPI_Comm a, MPI_Errhandler b), (a, b))
COUNT(MPI_Comm_size, (MPI_Comm a, int* b), (a, b))
COUNT(MPI_Error_class, (int a, int* b), (a, b))
COUNT(MPI_Finalize, (), ())
COUNT(MPI_Get_count, (const MPI_Status* a, MPI_Datatype b, int* c), (a, b, c))
COUNT(MPI_Group_free, (MPI_Group* a), (a))
COUNT(MPI_Group_size, (MPI_Group a, int* b), (a, b))
COUNT(MPI_Group_translate_ranks,
      (MPI_Group a, int b, const int* c, MPI_Group d, int* e),
      (a, b, c, d, e))
COUNT(MPI_Iallreduce,
      (const void* a, void* b, int c, MPI_Datatype d, MPI_Op e, MPI_Comm f, MPI_Request* g),
      (a, b, c, d, e, f, g))
COUNT(MPI_Init_thread, (int* a, char*** b, int c, int* d), (a, b, c, d))
COUNT(MPI_Iprobe, (int a, int b, MPI_Comm c, int* d, MPI_Status* e), (a, b, c, d, e))
COUNT(MPI_Irecv,
      (void* a, int b, MPI_Datatype c, int d, int e, MPI_Comm f, MPI_Request* g),
      (a, b, c, d, e, f, g))
COUNT(MPI_Isend,
      (const void* a, int b, MPI_Datatype c, int d, int e, MPI_Comm f, MPI_Request* g),
      (a, b, c, d, e, f, g))
COUNT(MPI_Recv_init,
      (void* a, int b, MPI_Datatype c, int d, int e, MPI_Comm f, MPI_Request* g),
      (a, b, c, d, e, f, g))
COUNT(MPI_Request_free, (MPI_Request* a), (a))
COUNT(MPI_Start, (MPI_Request* a), (a))
COUNT(MPI_Test, (MPI_Request* a, int* b, MPI_Status* c), (a, b, c))
COUNT(MPI_Testall, (int a, MPI_Request* b, int* c, MPI_Status* d), (a, b, c, d))
COUNT(MPI_Testsome, (int a, MPI_Request* b, int* c, int* d, MPI_Status* e), (a, b, c, d, e))
COUNT(MPI_Wait, (MPI_Request* a, MPI_Status* b), (a, b))
// clang-format on
