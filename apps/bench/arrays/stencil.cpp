// Jacobi steps on 2048 x 2048 doubles, as 64 tiles or as one slab for each rank.
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include <caf/blocking_actor.hpp>
#include <malloc.h>
#include <mpi.h>

#include <troupe/array.hpp>

#include "apps/bench/arrays/cases.hpp"

namespace troupe::bench {

namespace {

constexpr std::size_t tiles_across = 8;
constexpr std::size_t tile_width = 256;
constexpr std::size_t tile_cells = tile_width * tile_width;
constexpr std::size_t width = tiles_across * tile_width;
constexpr int warm_up_steps = 2;
constexpr int timed_steps = 200;

double initial(std::size_t x, std::size_t y) {
  return static_cast<double>((x * 31 + y * 17) % 101);
}

/// Both programs spend their time here. `left` and `right` lie just outside the row.
[[gnu::noinline]] void relax_row(const double* above, const double* row, const double* below,
                                 double left, double right, double* __restrict out,
                                 std::size_t size) {
  out[0] = (above[0] + below[0] + left + row[1]) / 4;
  for (std::size_t at = 1; at + 1 < size; ++at)
    out[at] = (above[at] + below[at] + row[at - 1] + row[at + 1]) / 4;
  out[size - 1] = (above[size - 1] + below[size - 1] + row[size - 2] + right) / 4;
}

/// Further work for a tile. Each round waits for the last, so it does not compete with the other
/// rank for memory or for a shared core's units, which would hide what balancing gains.
double react(double value, int rounds) {
  for (int round = 0; round < rounds; ++round)
    value = std::sqrt(value + 50);
  return value;
}

using edge = std::array<double, tile_width>;

struct halo {
  int side = 0;
  edge cells;

  void serialize(auto& archive) { archive(side, cells); }
};

class tile {
 public:
  tile() = default;

  /// `memory` has room for the cells twice.
  tile(array_index at, int reactions, const shared_array<double>& memory)
      : cells_{memory.slice(0, tile_cells)},
        next_{memory.slice(tile_cells, tile_cells)},
        reactions_{reactions} {
    for (std::size_t cell = 0; cell < cells_.size(); ++cell)
      cells_[cell] =
          initial(at.x * tile_width + cell / tile_width, at.y * tile_width + cell % tile_width);
  }

  void on(element<tile>& self, int steps) {
    steps_left_ = steps;
    std::array<edge, 2> columns;
    for (std::size_t x = 0; x < tile_width; ++x)
      take_ends(cells_, x, columns);
    send_halos(self, columns);
    advance(self);
  }

  void on(element<tile>& self, const halo& arrived) {
    waiting_[arrived.side].push_back(arrived.cells);
    advance(self);
  }

  void on(element<tile>& self, const caf::actor& to) const {
    self.contribute(std::reduce(cells_.begin(), cells_.end()), std::plus<>{}, to);
  }

  void serialize(auto& archive) { archive(cells_, waiting_, reactions_, steps_left_); }

 private:
  static array_index neighbour(const element<tile>& self, int side) {
    const array_index at = self.index();
    const int way = side % 2 == 0 ? -1 : 1;
    return side < 2 ? array_index{at.x + way, at.y} : array_index{at.x, at.y + way};
  }

  static bool is_inside(const array_index& at) {
    return array_shape{tiles_across, tiles_across}.contains(at);
  }

  static void take_ends(const shared_array<double>& cells, std::size_t x,
                        std::array<edge, 2>& columns) {
    columns[0][x] = cells[x * tile_width];
    columns[1][x] = cells[(x + 1) * tile_width - 1];
  }

  void send_halos(element<tile>& self, const std::array<edge, 2>& columns) const {
    for (int side = 0; side < 4 && steps_left_ > 0; ++side) {
      if (!is_inside(neighbour(self, side)))
        continue;
      halo out;
      out.side = side ^ 1;
      const double* first = side == 0   ? cells_.begin()
                            : side == 1 ? cells_.end() - tile_width
                                        : columns[side - 2].data();
      std::copy_n(first, tile_width, out.cells.begin());
      self.array()[neighbour(self, side)].send(out);
    }
  }

  void advance(element<tile>& self) {
    static constexpr edge cold{};
    while (steps_left_ > 0) {
      std::array<const double*, 4> around{};
      for (int side = 0; side < 4; ++side) {
        if (waiting_[side].empty() && is_inside(neighbour(self, side)))
          return;
        around[side] = waiting_[side].empty() ? cold.data() : waiting_[side].front().data();
      }
      if (next_.empty())
        next_ = shared_array<double>{cells_.size()};
      std::array<edge, 2> columns;
      for (std::size_t x = 0; x < tile_width; ++x) {
        const double* row = &cells_[x * tile_width];
        relax_row(x == 0 ? around[0] : row - tile_width, row,
                  x + 1 == tile_width ? around[1] : row + tile_width, around[2][x], around[3][x],
                  &next_[x * tile_width], tile_width);
        take_ends(next_, x, columns);
      }
      next_[tile_cells / 2 + 1] = react(next_[tile_cells / 2 + 1], reactions_);
      std::swap(cells_, next_);
      for (std::vector<edge>& halos : waiting_)
        halos.erase(halos.begin(), halos.begin() + (halos.empty() ? 0 : 1));
      --steps_left_;
      send_halos(self, columns);
      self.end_step();
    }
  }

  shared_array<double> cells_;
  shared_array<double> next_;
  std::array<std::vector<edge>, 4> waiting_;
  int reactions_ = 0;
  int steps_left_ = 0;
};

/// In each step, the first quarter of the tiles have `most_reactions`, and the others `reactions`.
measurement run_tiles(int steps_to_time, int reactions, int most_reactions,
                      const array_options& options) {
  runtime host;
  // One block has huge pages, as the peer's slab does.
  const shared_array<double> memory{2 * width * width / host.size() + 2 * tile_cells};
  std::size_t taken = 0;
  const auto make_tile = [&](array_index at) {
    return tile{at, at.x < 2 ? most_reactions : reactions,
                memory.slice(std::exchange(taken, taken + 2 * tile_cells), 2 * tile_cells)};
  };
  const auto tiles =
      make_array<tile>(host, "tiles", {tiles_across, tiles_across}, options, make_tile);
  const auto run = [&](int steps) {
    if (host.rank() == 0)
      tiles.broadcast(steps);
    host.quiesce();
  };
  run(warm_up_steps);
  measurement found{seconds_of([&] { run(steps_to_time); })};
  host.run([&](caf::blocking_actor* self) {
    if (host.rank() != 0)
      return;
    tiles.broadcast(caf::actor_cast<caf::actor>(self));
    self->receive([&](double sum) { found.check = sum; });
  });
  return found;
}

struct counter {
  std::uint64_t count = 0;

  void on(element<counter>& /*self*/, int more) { count += more; }
  void serialize(auto& archive) { archive(count); }
};

}  // namespace

measurement stencil_with_mpi() {
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const std::size_t rows = width / ranks;
  // With a row of the neighbour's above and below, and with huge pages.
  shared_array<double> cells{(rows + 2) * width};
  shared_array<double> next{cells.size()};
  std::ranges::fill(cells, 0);
  std::ranges::fill(next, 0);
  for (std::size_t at = 0; at < rows * width; ++at)
    cells[width + at] = initial(rank * rows + at / width, at % width);
  const int up = rank == 0 ? MPI_PROC_NULL : rank - 1;
  const int down = rank + 1 == ranks ? MPI_PROC_NULL : rank + 1;
  const auto shift = [&](std::size_t from_row, int to, std::size_t to_row, int from) {
    MPI_Sendrecv(&cells[from_row * width], width, MPI_DOUBLE, to, 0, &cells[to_row * width], width,
                 MPI_DOUBLE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  };
  const auto run = [&](int steps) {
    for (int step = 0; step < steps; ++step) {
      shift(1, up, rows + 1, down);
      shift(rows, down, 0, up);
      for (std::size_t at = width; at <= rows * width; at += width)
        relax_row(&cells[at - width], &cells[at], &cells[at + width], 0, 0, &next[at], width);
      std::swap(cells, next);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  };
  run(warm_up_steps);
  measurement found{seconds_of([&] { run(timed_steps); })};
  const double own = std::reduce(cells.begin() + width, cells.end() - width);
  MPI_Reduce(&own, &found.check, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  MPI_Finalize();
  return found;
}

measurement stencil_with_troupe() {
  return run_tiles(timed_steps, 0, 0, {});
}

measurement uneven_stencil(bool balanced) {
  // A step's sweep takes about as long as one such unit, so 19 against 1 cost ten times as much.
  // The first balancing falls into the timed steps.
  constexpr int unit = 12'000;
  return run_tiles(100, unit, 19 * unit, {.balance_every = balanced ? 5U : 0U});
}

measurement make_elements(std::int64_t count) {
  const auto heap = [] { return static_cast<double>(mallinfo2().uordblks + mallinfo2().hblkhd); };
  runtime host;
  const double before = heap();
  const double seconds = seconds_of([&] { make_array<counter>(host, "counters", count); });
  if (host.rank() == 0)
    find_array<counter>(host, "counters").broadcast(1);
  host.quiesce();
  const std::vector<double> taken = host.all_gather(heap() - before);
  return {seconds,
          std::reduce(taken.begin(), taken.end()) / static_cast<double>(count) - sizeof(counter)};
}

}  // namespace troupe::bench
