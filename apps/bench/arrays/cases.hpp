#pragma once

#include <chrono>
#include <cstdint>

namespace troupe::bench {

/// What rank 0 measured, and a figure of the result, which Troupe and its peer must agree on.
struct measurement {
  double seconds = 0;
  double check = 0;
};

inline double seconds_of(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
}

measurement histogram_with_mpi();
measurement histogram_with_troupe();
measurement stencil_with_mpi();
measurement stencil_with_troupe();

/// A quarter of the tiles, all on rank 0, cost ten times as much.
measurement uneven_stencil(bool balanced);

/// The time to make so many elements, and the bytes of heap for each beyond its state.
measurement make_elements(std::int64_t count);

}  // namespace troupe::bench
