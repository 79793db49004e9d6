// Heat spreads over a square plate, which is cut into tiles. Each tile is an element of an array.
//
//   stencil [--rebalance] [--save FILE] [--load FILE]
//
// The flags take effect half-way through. The result is the same with any of them, on any ranks.

#include <array>
#include <cstdio>
#include <string>
#include <vector>

#include <caf/blocking_actor.hpp>

#include <troupe/array.hpp>

constexpr int tiles_across = 6;
constexpr int cells_across = 16;
constexpr int all_steps = 100;

/// The way to each of a tile's four neighbours. Sides `s` and `s ^ 1` are opposite.
constexpr std::array<std::array<int, 2>, 4> ways{{{-1, 0}, {1, 0}, {0, -1}, {0, 1}}};

/// A neighbour's outermost cells.
struct halo {
  int side = 0;
  std::vector<double> cells;

  void serialize(auto& archive) { archive(side, cells); }
};

struct run_until {
  int step = 0;

  void serialize(auto& archive) { archive(step); }
};

struct add_up {
  caf::actor to;

  void serialize(auto& archive) { archive(to); }
};

class tile {
 public:
  void on(troupe::element<tile>& self, run_until order) {
    last_step_ = order.step;
    send_halos(self);
    advance(self);
  }

  void on(troupe::element<tile>& self, halo edge) {
    waiting_[edge.side].push_back(std::move(edge.cells));
    advance(self);
  }

  void on(troupe::element<tile>& self, const add_up& order) const {
    double heat = 0;
    for (const double cell : cells_)
      heat += cell;
    self.contribute(heat, std::plus<>{}, order.to);
  }

  void serialize(auto& archive) { archive(cells_, waiting_, step_, last_step_); }

 private:
  static troupe::array_index neighbour(const troupe::element<tile>& self, int side) {
    return {self.index().x + ways[side][0], self.index().y + ways[side][1]};
  }

  void send_halos(troupe::element<tile>& self) const {
    for (int side = 0; side < 4 && step_ < last_step_; ++side) {
      const int outermost = side % 2 == 0 ? 0 : cells_across - 1;
      halo edge{side ^ 1, {}};
      for (int at = 0; at < cells_across; ++at)
        edge.cells.push_back(side < 2 ? cell(outermost, at) : cell(at, outermost));
      if (self.array().shape().contains(neighbour(self, side)))
        self.array()[neighbour(self, side)].send(std::move(edge));
    }
  }

  /// Takes a step whenever all four halos are there. A neighbour may be a step ahead.
  void advance(troupe::element<tile>& self) {
    while (step_ < last_step_) {
      for (int side = 0; side < 4; ++side) {
        // The plate's top edge is hot, and the other three are cold.
        if (waiting_[side].empty() && !self.array().shape().contains(neighbour(self, side)))
          waiting_[side].emplace_back(cells_across, side == 0 ? 100 : 0);
        if (waiting_[side].empty())
          return;
      }
      std::vector<double> next;
      for (int x = 0; x < cells_across; ++x) {
        for (int y = 0; y < cells_across; ++y)
          next.push_back((cell(x - 1, y) + cell(x + 1, y) + cell(x, y - 1) + cell(x, y + 1)) / 4);
      }
      cells_ = std::move(next);
      for (auto& halos : waiting_)
        halos.erase(halos.begin());
      ++step_;
      send_halos(self);
    }
  }

  /// Just outside the tile, the cell comes from a halo.
  [[nodiscard]] double cell(int x, int y) const {
    if (x < 0 || x == cells_across)
      return waiting_[x < 0 ? 0 : 1].front()[y];
    if (y < 0 || y == cells_across)
      return waiting_[y < 0 ? 2 : 3].front()[x];
    return cells_[x * cells_across + y];
  }

  std::vector<double> cells_ = std::vector<double>(std::size_t{cells_across} * cells_across);
  std::array<std::vector<std::vector<double>>, 4> waiting_;  // For each side, oldest first.
  int step_ = 0;
  int last_step_ = 0;
};

void simulate(troupe::runtime& runtime, bool rebalance, const std::string& save,
              const std::string& load) {
  const troupe::array_shape shape{tiles_across, tiles_across};
  const auto tiles = load.empty() ? troupe::make_array<tile>(runtime, "tiles", shape)
                                  : troupe::load_array<tile>(runtime, "tiles", shape, load);
  const auto run = [&](int step) {
    if (runtime.rank() == 0)
      tiles.broadcast(run_until{step});
    runtime.quiesce();
  };
  run(all_steps / 2);
  if (rebalance)
    tiles.rebalance();
  if (!save.empty())
    tiles.save(save);
  run(all_steps);
  runtime.run([&](caf::blocking_actor* self) {
    if (runtime.rank() != 0)
      return;
    tiles.broadcast(add_up{caf::actor_cast<caf::actor>(self)});
    self->receive([](double heat) { std::printf("Total heat: %.17g\n", heat); });
  });
}

int main(int count, char** arguments) {
  troupe::runtime runtime;
  try {
    bool rebalance = false;
    std::string save;
    std::string load;
    for (int at = 1; at < count; ++at) {
      const std::string flag = arguments[at];
      if (flag == "--rebalance")
        rebalance = true;
      else if ((flag == "--save" || flag == "--load") && at + 1 < count)
        (flag == "--save" ? save : load) = arguments[++at];
      else
        throw troupe::input_error{"usage: stencil [--rebalance] [--save FILE] [--load FILE]"};
    }
    simulate(runtime, rebalance, save, load);
  } catch (const troupe::error& problem) {
    if (runtime.rank() == 0)
      std::fprintf(stderr, "%s\n", problem.what());
    return static_cast<int>(troupe::failure::current().status);
  }
}
