#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <troupe/minimize.hpp>

#include "actors/evolve/engines/formulas.hpp"
#include "actors/evolve/engines/open_generation.hpp"
#include "actors/evolve/engines/search_engine.hpp"
#include "actors/evolve/search/generations.hpp"

namespace troupe::engines {

/// Tells the log where a search stands after a generation. `told` only spares an allocation.
void settle_generation(const auto& search, std::uint64_t generations, search_status& told,
                       search_log& log) {
  told.best = search.best();
  told.evaluations = search.evaluations();
  told.failed = search.failures();
  told.generations = generations;
  if (!told.best.x.empty())
    log.mark(told.evaluations, told.best.value);
  const bool spent = told.evaluations == search.options().evaluations;
  log.settle(told, spent ? "budget" : search.done() ? "exhausted" : "");
}

/// An `optimizer` on an expression, with the evaluations of its current generation that have
/// finished.
class host_engine : public search_engine {
 public:
  /// With `gpu`, expressions are evaluated there.
  host_engine(const problem& spec, search_log& record, pool& threads,
              const std::optional<device_options>& gpu = {});

  [[nodiscard]] std::string_view algorithm() const override;
  void run_until(clock::time_point deadline) override;
  [[nodiscard]] bool ended() const override { return log_.ended(); }
  [[nodiscard]] search_status status() const override;
  void save(const checkpoint_writer& out) override;
  void load(const checkpoint_reader& in) override;

  /// A copy of the search, or null in the middle of a generation.
  [[nodiscard]] std::unique_ptr<search::generations> copy_search() const;

 private:
  /// Unwinds the loop, which leaves its batch untold.
  struct slice_over {};

  [[nodiscard]] log_entry entry_at(std::size_t row) const;
  void open();
  void evaluate_part(const point_batch& part, std::span<double> values,
                     std::span<double> violations);
  search_function as_function();
  void settle();
  [[nodiscard]] bool must_cut_short() const;
  void cut_short();

  const problem& problem_;
  search_log& log_;
  optimizer search_;
  formulas formulas_;
  search_status told_;  ///< A member, so that a generation allocates nothing for it.

  point_batch asked_;
  open_generation now_;

  clock::time_point deadline_;
  std::atomic<bool> advanced_ = false;  ///< This slice has evaluated something.
  search_loop loop_;
};

}  // namespace troupe::engines
