// Open MPI leaks from plug-ins that it unloads, which no suppression can name. So allocations in
// MPI_Init are ignored, and the check runs before MPI_Finalize instead of at exit.
#ifdef __SANITIZE_ADDRESS__

#include <gtest/gtest.h>
#include <sanitizer/lsan_interface.h>

#include "cluster/launch/mpi_session.hpp"

namespace {

struct leak_check final : testing::Environment {
  void SetUp() override {
    const __lsan::ScopedDisabler ignored;
    if (troupe::cluster::mpi_is_wanted())
      troupe::cluster::prepare_mpi(troupe::progress_mode::automatic);
  }

  void TearDown() override { __lsan_do_leak_check(); }
};

const testing::Environment* const registered = testing::AddGlobalTestEnvironment(new leak_check);

}  // namespace

#endif
