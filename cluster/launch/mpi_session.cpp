#include "cluster/launch/mpi_session.hpp"

#include <cstdlib>
#include <string_view>
#include <utility>

#include <troupe/error.hpp>

namespace troupe::cluster {

namespace {

/// Whether threads that never call MPI may run under `MPI_THREAD_SINGLE`. They reach a library only
/// through its hooks on freeing memory, and Open MPI guards those at every thread level.
#ifdef OPEN_MPI
constexpr bool tolerates_other_threads = true;
#else
constexpr bool tolerates_other_threads = false;
#endif

bool holds(int (*query)(int*)) {
  int answer = 0;
  query(&answer);
  return answer != 0;
}

}  // namespace

bool mpi_is_wanted() {
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"})
    if (std::getenv(variable) != nullptr)
      return true;
  // Under an srun without PMI, MPI's complaint is better than every task running the job alone.
  const char* tasks = std::getenv("SLURM_STEP_NUM_TASKS");
  return (tasks != nullptr && std::string_view{tasks} != "1") || holds(MPI_Initialized);
}

progress_mode prepare_mpi(progress_mode wanted) {
  if (holds(MPI_Finalized))
    throw error{"a runtime cannot start after MPI_Finalize"};
  int level = MPI_THREAD_SINGLE;
  if (!holds(MPI_Initialized)) {
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
    std::atexit([] {
      if (!holds(MPI_Finalized))
        MPI_Finalize();
    });
  }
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
