#pragma once

#include <optional>
#include <utility>
#include <vector>

#include <troupe/pool.hpp>

#include "actors/evolve/engines/formulas.hpp"
#include "actors/evolve/islands/protocol.hpp"

namespace troupe::engines {

/// What the islands of one rank share.
struct island_context {
  island_context(pool& workers, const island_setup& setup);

  pool& threads;
  const problem spec;
  const search::genome genes;
  const search_algorithm algorithm;
  const bool lists_points;
  const bool on_gpu;  ///< Then only one island may run at a time.
  formulas expressions;
};

/// Takes one island through its generations, and writes its report. One thread at a time.
class island_runner {
 public:
  island_runner(island_context& shared, std::size_t index, std::uint64_t finished);

  /// Runs until `end` generations are finished. A migration stops it earlier, with an emigrant, and
  /// then the island must welcome an immigrant before it goes on.
  std::optional<search::migrant> run_until(std::uint64_t end);

  search::island& island() { return island_; }
  island_report take_report() { return std::exchange(report_, {}); }

 private:
  point_batch propose();
  void evaluate(const point_batch& points);
  void add_to_report(const point_batch& points);

  island_context& shared_;
  search::island island_;
  std::uint64_t finished_;
  double sign_;
  island_report report_;
  std::pair<search::fitness, double> best_{search::failed, 0};
  bool has_failed_ = false;

  search::gene_rows rows_;
  search::gene_rows decoded_;
  std::vector<double> values_;
  std::vector<double> violations_;
  std::vector<search::fitness> results_;
};

}  // namespace troupe::engines
