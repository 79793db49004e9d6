#pragma once

#include <chrono>
#include <cstddef>

namespace troupe {

/// When messages cross ranks.
enum class progress_mode {
  automatic,   ///< `background` if MPI's thread level allows it, else `blocking`.
  background,  ///< At all times. Needs `MPI_THREAD_MULTIPLE`.
  blocking,    ///< During the runtime's blocking calls, on the thread that created it.
};

struct runtime_options {
  using seconds = std::chrono::duration<double>;

  /// Threads for actors, and as many for the pool. 0 takes this rank's share of the node's cores.
  unsigned threads = 0;

  progress_mode progress = progress_mode::automatic;

  /// Bytes that other ranks may have waiting for one actor before their senders pause.
  std::size_t mailbox_limit = std::size_t{16} << 20;

  /// An actor that keeps its thread for this long is reported.
  seconds slow_handler{2};

  /// How long a failed run, or the shutdown, waits for actors to go quiet.
  seconds drain_timeout{30};

  /// Messages that an actor handles before the next one gets its thread; CAF's max-throughput.
  std::size_t max_throughput = 4096;

  /// Lets ranks run different programs, as long as they register the same message types.
  bool mixed_programs = false;

  /// A rank that is silent for this long, or a job that waits this long for nothing, is a failure.
  seconds stall_timeout{60};

  /// A message that no handler takes fails the run, instead of giving a warning.
  bool fail_on_unhandled = false;

  /// So many ranks other than rank 0 may die, and the others go on. It needs an MPI with ULFM.
  unsigned survive = 0;
};

}  // namespace troupe
