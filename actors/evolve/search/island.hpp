#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <troupe/optimizer.hpp>

#include "actors/evolve/search/strategies/strategy.hpp"

namespace troupe::search {

/// An island's best point on its way to the next. Without genes, it has no new one.
struct migrant {
  std::vector<double> genes;
  fitness result = failed;

  void serialize(auto& archive) { archive(genes, result); }
};

/// Whether the islands exchange migrants once they have finished so many generations.
bool migrates_after(const optimizer_options& options, std::uint64_t finished);

/// One population of a search, with its share of the budget. It proposes the same points wherever
/// it runs. The population is made at its first use, so an island that runs elsewhere costs
/// nothing.
class island {
 public:
  /// The genome must outlive it.
  island(const genome& genes, const optimizer_options& options, search_algorithm algorithm,
         std::size_t index);

  /// Opens the next batch and returns its size, which is 0 once the budget is spent.
  std::size_t ask(std::uint64_t most = std::numeric_limits<std::uint64_t>::max());

  /// Writes the open batch. It may spoil a line of genes after the last row.
  void propose(std::uint64_t generation, double* rows);

  /// Closes the batch.
  void learn(std::uint64_t generation, const double* rows, std::span<const fitness> results);

  migrant take_emigrant() { return {std::exchange(emigrant_, {}), best_}; }
  void welcome(const migrant& arrived);

  [[nodiscard]] std::uint64_t asked() const { return asked_; }
  [[nodiscard]] std::uint64_t left() const { return left_; }

  /// Moves an island to another rank. One that has not begun has no bytes.
  [[nodiscard]] std::string save() const;
  void load(const std::string& bytes);

  /// A saved search has these fields of all its islands, and then all their populations.
  /// `load_population` checks both, and throws `input_error`.
  static void fields(auto& self, auto& archive) {
    archive(self.left_, self.asked_, self.best_, self.emigrant_);
  }
  void save_population(cereal::PortableBinaryOutputArchive& archive) const;
  void load_population(state_reader& archive);

 private:
  strategy& population();

  search_algorithm algorithm_;
  strategy_setup setup_;
  std::uint64_t seed_;
  std::size_t index_;
  bool has_neighbours_;
  std::unique_ptr<strategy> population_;
  std::uint64_t left_;       // Of its share of the budget.
  std::uint64_t asked_ = 0;  // The rows of the open batch.
  fitness best_ = failed;
  std::vector<double> emigrant_;  // The genes of `best_`, until they have been sent.
};

}  // namespace troupe::search
