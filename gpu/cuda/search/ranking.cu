#include <cmath>

#include "gpu/cuda/search/ranking.hpp"
#include "gpu/cuda/sort/kernels/columns.hpp"

namespace troupe::gpu {
namespace {

constexpr std::size_t most_merged = std::size_t{1} << 20;

/// The bits of doubles, and where each was. `ties` may be null, and in a result so may `keys`.
struct ranked {
  std::uint64_t* keys;
  std::uint64_t* ties;
  std::int64_t* indices;
};

/// Merges each `fan` sorted runs of length `run`. A thread finds its item's place by a binary
/// search in each other run. The indices of tiles count from the tile's start.
__global__ void __launch_bounds__(block_threads)
    merge_runs(ranked from, ranked to, unsigned size, unsigned run, unsigned fan) {
  const auto own = static_cast<unsigned>(grid_thread());
  if (own >= size)
    return;
  const key_order<std::uint64_t> order{true, 0};
  const auto tie_at = [&](unsigned at) {
    return from.ties != nullptr ? order.ordinal(from.ties[at]) : 0;
  };
  const std::uint64_t key = order.ordinal(from.keys[own]);
  const std::uint64_t tie = tie_at(own);
  const auto comes_before = [&](unsigned at) {
    if (const std::uint64_t other = order.ordinal(from.keys[at]); other != key)
      return other < key;
    const std::uint64_t other = tie_at(at);
    return other != tie ? other < tie : at < own;
  };
  const unsigned own_start = own / run * run;
  const unsigned first = own / (run * fan) * (run * fan);
  unsigned place = first + (own - own_start);
  for (unsigned start = first; start < size && start < first + run * fan; start += run) {
    unsigned low = start;
    unsigned high = start == own_start ? start : size - start < run ? size : start + run;
    while (low < high) {
      if (const unsigned middle = (low + high) / 2; comes_before(middle))
        low = middle + 1;
      else
        high = middle;
    }
    place += low - start;
  }
  to.indices[place] = from.indices[own] + (run == tile_items ? own_start : 0);
  if (to.keys != nullptr)
    to.keys[place] = from.keys[own];
  if (to.ties != nullptr)
    to.ties[place] = from.ties[own];
}

}  // namespace

void rank_members(stream_work& work, const double* keys, const double* ties, std::size_t members,
                  std::int64_t* ranking) {
  const bool has_ties = ties != nullptr;
  sort_request request{.length = members,
                       .keep = members,
                       .ties = has_ties ? tie_break::values_ascending : tie_break::index,
                       .key_type = number_type::float64,
                       .keys = keys,
                       .value_type = number_type::float64,
                       .values = ties,
                       .indices = ranking};
  if (members <= tile_items || members > most_merged) {
    general_sort(work, request);
    return;
  }
  const std::size_t room = ranking_room(members);
  const auto take = [&] {
    return ranked{work.take<std::uint64_t>(room),
                  has_ties ? work.take<std::uint64_t>(room) : nullptr,
                  work.take<std::int64_t>(room)};
  };
  ranked runs = take();
  const std::size_t tiles = room / tile_items;
  request.rows = tiles;
  request.length = request.keep = tile_items;
  request.sorted_keys = runs.keys;
  request.sorted_values = runs.ties;
  request.indices = runs.indices;
  tile_sort(work, request, nullptr, tile_items);
  const auto fan = static_cast<unsigned>(tiles <= 4 ? tiles : std::ceil(std::sqrt(tiles)));
  for (auto run = static_cast<unsigned>(tile_items); run < members; run *= fan) {
    const ranked merged = run * fan >= members ? ranked{nullptr, nullptr, ranking} : take();
    work.launch(merge_runs, divide_up(members, block_threads), runs, merged,
                static_cast<unsigned>(members), run, fan);
    runs = merged;
  }
}

}  // namespace troupe::gpu
