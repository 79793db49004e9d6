#pragma once

#include <functional>
#include <string>
#include <string_view>

#include <mpi.h>

#include <troupe/runtime_options.hpp>

namespace troupe::cluster {

/// Whether a launcher started this process, or the host has started MPI.
bool mpi_is_wanted();

/// Such as "Open MPI v4.1.4". Neither of these starts MPI.
std::string mpi_name();
std::string_view mpi_thread_level();

/// Starts MPI unless the host has, and then finalizes it at exit, since MPI cannot start twice.
/// Returns the mode that MPI's thread level allows; throws `error` if it is not the one wanted, and
/// `input_error` if the launcher belongs to another MPI.
progress_mode prepare_mpi(progress_mode wanted, bool survives = false);

/// Throws `input_error` unless this MPI can go on after the death of a rank.
void require_ulfm();

/// Calls a function if `MPI_Finalize` begins during this object's life, while MPI still works.
class finalize_hook {
 public:
  explicit finalize_hook(std::function<void()> action);
  finalize_hook(const finalize_hook&) = delete;
  finalize_hook& operator=(const finalize_hook&) = delete;
  ~finalize_hook();

 private:
  std::function<void()> action_;
  int key_ = MPI_KEYVAL_INVALID;
};

}  // namespace troupe::cluster
