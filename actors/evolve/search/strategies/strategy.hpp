#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "actors/evolve/search/strategies/fitness.hpp"
#include "actors/evolve/search/strategies/genome.hpp"
#include "actors/evolve/search/strategies/island_stream.hpp"

namespace cereal {
class PortableBinaryOutputArchive;
}  // namespace cereal

namespace troupe::search {

class state_reader;

/// The smallest batch that an algorithm chooses by itself, so that a few cores stay busy.
inline constexpr std::size_t least_batch = 8;
/// The smallest that a user may give an island.
inline constexpr std::size_t least_population = 4;

struct strategy_setup {
  const genome* genes;
  std::uint64_t budget;
  std::size_t population;     ///< The size of every batch, or 0 to choose.
  std::size_t most_rows;      ///< What memory allows when choosing.
  std::vector<double> start;  ///< Genes that the user expects to be good, or none.
  bool streaming = false;     ///< Results come back in any order, and batches should be small.
};

/// One algorithm on one island. It sees genes only, one point in each row.
class strategy {
 public:
  virtual ~strategy() = default;

  /// The size of the next batch. Only the last batch of a search is cut shorter.
  [[nodiscard]] virtual std::size_t batch_size() const = 0;

  /// Writes rows that lie within the bounds. It may spoil a line of genes after the last.
  virtual void propose(double* rows, std::size_t count, island_stream& random) = 0;

  /// Takes a whole batch back. Some rows may have been replaced since they were proposed.
  virtual void learn(const double* rows, std::span<const fitness> results,
                     island_stream& random) = 0;

  /// Takes another island's best, between `learn` and `propose`.
  virtual void welcome(const double* genes, fitness result) = 0;

  virtual void save(cereal::PortableBinaryOutputArchive& archive) const = 0;

  /// For a new strategy. `left` is what remains of the island's budget, and `asked` its rows in the
  /// batch in flight. Throws `input_error` if the state does not fit them, or itself.
  virtual void load(state_reader& archive, std::uint64_t left, std::uint64_t asked) = 0;
};

std::unique_ptr<strategy> make_jso(const strategy_setup& setup);
std::unique_ptr<strategy> make_cmaes(const strategy_setup& setup);
std::unique_ptr<strategy> make_genetic(const strategy_setup& setup);
std::unique_ptr<strategy> make_surrogate(const strategy_setup& setup);

}  // namespace troupe::search
