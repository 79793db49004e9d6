#pragma once

#include <cstddef>
#include <cstdint>

#include "gpu/cuda/sort/algorithms.hpp"

namespace troupe::gpu {

/// The arrays that `rank_members` takes have room for so many.
constexpr std::size_t ranking_room(std::size_t members) {
  return members <= tile_items ? members : divide_up(members, tile_items) * tile_items;
}

/// Writes the stable order of `keys`, with NaN last and `ties` between equal keys if it is not
/// null. The room beyond the members must hold NaN.
///
/// A radix sort of these 128 bits takes dozens of launches, each too short to be worth it. So up to
/// a million members take three: a sort of tiles, and two merges of many runs at once.
void rank_members(stream_work& work, const double* keys, const double* ties, std::size_t members,
                  std::int64_t* ranking);

}  // namespace troupe::gpu
