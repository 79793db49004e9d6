#include "cluster/launch/mpi_session.hpp"

#include <array>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <string_view>
#include <utility>

#include <troupe/error.hpp>

#include "base/core/messages.hpp"
#include "cluster/launch/launch_variables.hpp"
#include "cluster/transport/ulfm.hpp"

namespace troupe::cluster {

namespace {

/// Whether threads that never call MPI may run under `MPI_THREAD_SINGLE`. They reach a library only
/// through its hooks on freeing memory, and Open MPI guards those at every thread level.
#ifdef OPEN_MPI
constexpr bool tolerates_other_threads = true;
constexpr const char* slurm_interface = "pmix";
#else
constexpr bool tolerates_other_threads = false;
constexpr const char* slurm_interface = "pmi2";
#endif

bool holds(int (*query)(int*)) {
  int answer = 0;
  query(&answer);
  return answer != 0;
}

/// Under another MPI's launcher, each task becomes a world of its own, and would run the whole job.
void require_matching_launcher() {
  const std::optional<launch_facts> launch = read_launch_variables();
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (!launch || launch->least_tasks == 1 || ranks > 1)
    return;
  base::refuse(
      {},
      "{} has started several tasks ({}), but MPI sees only one, so each would run the "
      "whole job. Troupe was built for {}: launch it with that MPI's mpiexec, or with srun "
      "--mpi={}. To run it alone in each task, set TROUPE_ALONE=1",
      launch->launcher, launch->evidence, mpi_name(), slurm_interface);
}

}  // namespace

bool mpi_is_wanted() {
  // Under an srun without PMI, MPI's complaint is better than every task running the job alone.
  return read_launch_variables() || holds(MPI_Initialized);
}

std::string mpi_name() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  std::istringstream words{std::string{text.data(), std::strcspn(text.data(), ",\n")}};
  std::string name;
  for (std::string word; words >> word;)
    name += (name.empty() ? "" : " ") + word;
  return name;
}

std::string_view mpi_thread_level() {
  if (!holds(MPI_Initialized))
    return "not started";
  int level = MPI_THREAD_SINGLE;
  MPI_Query_thread(&level);
  return level == MPI_THREAD_MULTIPLE     ? "multiple"
         : level == MPI_THREAD_SERIALIZED ? "serialized"
         : level == MPI_THREAD_FUNNELED   ? "funneled"
                                          : "single";
}

void require_ulfm() {
  if (!ulfm::is_built_in()) {
    base::refuse({},
                 "'survive' needs an MPI with ULFM, and Troupe was built for {}. Build it for Open "
                 "MPI 5, as scripts/build --conda openmpi does",
                 mpi_name());
  }
  if (holds(MPI_Initialized) && !ulfm::is_enabled())
    throw input_error{"'survive' needs ULFM switched on: launch with mpirun --with-ft ulfm"};
}

progress_mode prepare_mpi(progress_mode wanted, bool survives) {
  if (holds(MPI_Finalized))
    throw error{"a runtime cannot start after MPI_Finalize"};
  static bool started_here = false;
  int level = MPI_THREAD_SINGLE;
  if (!holds(MPI_Initialized)) {
    // Otherwise MPI_Finalize may wait for a rank that has died.
    const char* const no_last_barrier = "OMPI_MCA_async_mpi_finalize";
    const bool sets_it = survives && std::getenv(no_last_barrier) == nullptr;
    if (sets_it)
      setenv(no_last_barrier, "1", 0);
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
    if (sets_it)
      unsetenv(no_last_barrier);
    std::atexit([] {
      if (!holds(MPI_Finalized))
        MPI_Finalize();
    });
    started_here = true;
  }
  if (started_here)
    require_matching_launcher();
  MPI_Query_thread(&level);
  if (level == MPI_THREAD_SINGLE && !tolerates_other_threads)
    throw error{
        "Troupe uses threads, but MPI was started with MPI_THREAD_SINGLE; call MPI_Init_thread "
        "with MPI_THREAD_FUNNELED or higher in place of MPI_Init"};
  if (level == MPI_THREAD_MULTIPLE)
    return wanted == progress_mode::automatic ? progress_mode::background : wanted;
  if (wanted == progress_mode::background)
    throw error{
        "background progress needs MPI_THREAD_MULTIPLE, but MPI was started with a lower thread "
        "level; ask MPI_Init_thread for it, or use progress_mode::blocking"};
  if (level <= MPI_THREAD_FUNNELED && !holds(MPI_Is_thread_main))
    throw error{
        "below MPI_THREAD_SERIALIZED, only the thread that started MPI can create a runtime"};
  return progress_mode::blocking;
}

// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF.
finalize_hook::finalize_hook(std::function<void()> action) : action_{std::move(action)} {
  const auto on_delete = [](MPI_Comm, int, void* attribute, void*) {
    if (const auto pending = std::exchange(static_cast<finalize_hook*>(attribute)->action_, {}))
      pending();
    return MPI_SUCCESS;
  };
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key_, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key_, this);
}

finalize_hook::~finalize_hook() {
  if (!std::exchange(action_, {}))
    return;
  MPI_Comm_delete_attr(MPI_COMM_SELF, key_);
  MPI_Comm_free_keyval(&key_);
}

}  // namespace troupe::cluster
