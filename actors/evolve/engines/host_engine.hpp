#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <troupe/minimize.hpp>

#include "actors/evolve/engines/formulas.hpp"
#include "actors/evolve/engines/search_engine.hpp"

namespace troupe::engines {

/// An `optimizer`, with the evaluations of its current generation that have finished.
///
/// An expression is evaluated by `run_until`. For another actor, call `propose`, `accept` and
/// `conclude`.
///
/// Another actor's objective can stop working, as when a mount goes missing, and failures alone do
/// not tell that from a bad region. So after many in a row, the best point is evaluated again, as a
/// *probe*. While failures may prove to be of that kind, checkpoints get the state from before
/// them.
class host_engine : public search_engine {
 public:
  /// With `gpu`, expressions are evaluated there.
  host_engine(const problem& spec, search_log& record, pool& threads,
              const std::optional<device_options>& gpu = {});

  [[nodiscard]] std::string_view algorithm() const override;
  void run_until(clock::time_point deadline) override;
  [[nodiscard]] search_status status() const override;
  void save(const checkpoint_writer& out) override;
  void load(const checkpoint_reader& in) override;

  /// The log that belongs to what `save` saves.
  [[nodiscard]] const search_log& saved_log() const { return fallback_ ? fallback_->record : log_; }

  /// For a job that takes checkpoints.
  void keep_fallback() { keeps_fallback_ = true; }

  /// The generation's next candidates, until `most` are unanswered. It leaves out those that break
  /// a constraint, and gives none once the wall time is over. A probe comes alone.
  std::vector<candidate> propose(std::size_t most);

  /// Throws `error` unless the candidate is unanswered.
  void accept(const evaluation& answer);

  [[nodiscard]] bool is_idle() const { return unanswered_ == 0; }

  /// Whether a probe must be answered before the search goes on or ends.
  [[nodiscard]] bool needs_probe() const { return needs_probe_; }

  /// Why the search cannot go on, once a probe has failed.
  [[nodiscard]] const std::string& breakdown() const { return breakdown_; }

  /// Ends the generation, or at the wall time the search, if no answer is missing for that.
  bool conclude();

 private:
  /// Unwinds the loop, which leaves its batch untold.
  struct slice_over {};

  /// The evaluations of a generation. `finished` is empty between two.
  struct generation {
    std::vector<std::uint8_t> finished;
    std::vector<double> values;
    std::vector<double> violations;
    failure_reasons reasons;
  };

  /// What a checkpoint holds.
  struct snapshot {
    search_log record;
    std::string search;
    generation current;
    std::uint64_t first = 0;  ///< The number of the generation's first evaluation.
    std::uint64_t failed_answers = 0;
    std::string first_failed_answer;
  };

  [[nodiscard]] snapshot take_snapshot() const;
  void drop_fallback();
  void accept_probe(const evaluation& answer);
  [[nodiscard]] bool has_working_point() const;
  void open();
  void evaluate_part(const point_batch& part, std::span<double> values,
                     std::span<double> violations);
  search_function as_function();
  void settle();
  void count_failed_answers();
  void require_a_working_objective() const;
  [[nodiscard]] bool must_cut_short() const;
  void cut_short();

  const problem& problem_;
  search_log& log_;
  optimizer search_;
  formulas formulas_;
  std::shared_ptr<const std::vector<variable>> variables_;
  search_status told_;  ///< A member, so that a generation allocates nothing for it.
  std::uint64_t failed_answers_ = 0;
  std::string first_failed_answer_;

  std::uint64_t answers_ = 0;  ///< Since the search began or resumed.
  std::uint64_t failures_in_a_row_ = 0;
  bool needs_probe_ = false;
  std::string breakdown_;
  bool keeps_fallback_ = false;
  std::optional<snapshot> fallback_;

  point_batch asked_;
  generation now_;
  std::size_t next_ = 0;  ///< Rows before it are finished or unanswered.
  std::size_t unanswered_ = 0;

  clock::time_point deadline_;
  std::atomic<bool> advanced_ = false;  ///< This slice has evaluated something.
  search_loop loop_;
};

}  // namespace troupe::engines
