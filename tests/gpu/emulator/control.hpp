#pragma once

#include <cstddef>
#include <string>
#include <vector>

// What tests may ask of the emulated devices. A program that only loads the emulated library is
// steered by these variables instead:
//
//   TROUPE_EMULATED_GPUS       how many devices there are (1)
//   TROUPE_EMULATED_OLD_GPUS   how many of them, from the first, have compute capability 7.0 (0)
//   TROUPE_EMULATED_CAPABILITY that of the others, times ten (90)
//   TROUPE_EMULATED_MEMORY     the bytes that each has (1 GiB)
//   TROUPE_EMULATED_FAIL_CALL  the number, from 1, of a runtime call that fails (none)

namespace emulator {

struct work_done {
  std::size_t launches = 0;
  std::size_t threads = 0;        ///< Of the kernels that have run.
  std::size_t library_calls = 0;  ///< Of CUB, each of which launches several kernels.
  int sorted_bits = 0;            ///< The digits that those have passed over.
  std::size_t bytes_read = 0;     ///< Of the inputs of sorts, by Troupe's own kernels.
  std::size_t pinned_allocations = 0;
};

/// A test may clear it.
work_done& usage();

/// The runtime calls so far, leaving out those that release something.
std::size_t calls();

/// Makes the `number`th of these calls from now fail, or none with 0.
void fail_call(std::size_t number);

/// Allocations, streams and events that have not been released.
std::size_t live_resources();

std::size_t device_allocations();

/// The most device memory in use since the last call.
std::size_t take_peak_memory();

/// `FILE:LINE` of each barrier that a kernel has reached since the last call.
std::vector<std::string> take_barriers_seen();

/// Makes that barrier do nothing.
void remove_barrier(const std::string& site);

}  // namespace emulator
