#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "actors/evolve/engines/formulas.hpp"
#include "actors/evolve/engines/open_generation.hpp"
#include "actors/evolve/engines/search_engine.hpp"
#include "actors/evolve/search/samplers/sampler.hpp"
#include "actors/evolve/trials/failure_watch.hpp"
#include "actors/evolve/trials/pruner.hpp"
#include "actors/evolve/trials/study.hpp"
#include "actors/evolve/trials/trial_table.hpp"

namespace troupe::engines {

/// A search whose evaluations are trials: each is proposed, recorded, run and listed on its own.
///
/// In generations, the sampler learns a whole one at a time and in the order of the numbers, so
/// timing plays no part. With `async` it learns each result as it arrives. Either way, the trials
/// of a study are replayed first, and the log lists trials in the order of their numbers.
///
/// For an objective that is another actor, call `run_until`, `take_candidates` and `accept`.
class trial_engine : public search_engine {
 public:
  struct setup {
    std::size_t slots = 1;  ///< The trials that can run at once.
    bool checkpoints = false;
  };

  /// The references must outlive it.
  trial_engine(const problem& spec, search_log& record, study& events, trial_table& table,
               setup given);

  [[nodiscard]] std::string_view algorithm() const override { return sampler_->algorithm(); }

  /// Does what needs no answer. Throws `error` if nothing has succeeded for too long.
  void run_until(clock::time_point deadline) override;

  /// Whether `run_until` has more to do.
  [[nodiscard]] bool has_work() const { return has_work_; }

  /// The trials that should start now.
  std::vector<candidate> take_candidates();

  /// Throws `error` unless the candidate is unanswered.
  void accept(const evaluation& answer);

  [[nodiscard]] bool ended() const override;

  /// Why the search cannot go on, once a probe has failed.
  [[nodiscard]] const std::string& breakdown() const { return breakdown_; }

  /// The most trials that a generation has had.
  [[nodiscard]] std::size_t widest_batch() const { return widest_batch_; }

  [[nodiscard]] bool is_between_generations() const { return unanswered_ == 0; }

  /// The time that the objective has taken in this run, over all slots.
  [[nodiscard]] double busy_seconds() const { return busy_seconds_; }

  [[nodiscard]] std::uint64_t pruned() const { return pruned_; }
  [[nodiscard]] std::uint64_t steps() const { return steps_; }

  [[nodiscard]] search_status status() const override;
  void save(const checkpoint_writer& out) override;
  void load(const checkpoint_reader& in) override;

 private:
  enum class probe { none, due, sent };

  /// What a checkpoint holds of a search that is not replayed.
  struct snapshot {
    search_log record;
    std::string search;
    std::deque<trial> open;
    failure_watch failures;
    std::uint64_t steps = 0;
  };

  bool step_in_generations();
  bool step_in_a_stream();
  void replay_event();
  [[nodiscard]] bool is_replaying() const;
  [[nodiscard]] bool may_propose() const;
  [[nodiscard]] bool must_cut_short() const;
  void open_batch();
  void answer_without_asking(const point_batch& points);
  [[nodiscard]] trial_result result_of(const evaluation& answer) const;
  trial& trial_at(std::uint64_t number);
  void finish(trial& running, trial_result result, bool is_news);
  void learn(std::span<const trial* const> finished);
  void list_finished();
  void settle();
  void cut_short();
  void confirm_failures();
  [[nodiscard]] snapshot take_snapshot() const;

  const problem& problem_;
  search_log& log_;
  study& study_;
  trial_table& table_;
  const setup setup_;
  const std::shared_ptr<const std::vector<variable>> variables_;
  formulas formulas_{problem_};
  std::unique_ptr<search::sampler> sampler_;
  pruner pruner_;
  failure_watch failures_{problem_.space};

  std::deque<trial> open_;      // Those that are not listed yet, with consecutive numbers.
  std::uint64_t proposed_ = 0;  // The number of the next.
  std::uint64_t sent_ = 0;      // Those before this number are finished or under way.
  std::size_t unfinished_ = 0;
  std::size_t unanswered_ = 0;
  search_status learned_;
  bool has_work_ = true;
  bool was_cut_short_ = false;

  probe probe_ = probe::none;
  best_point probed_;
  std::string breakdown_;
  std::optional<snapshot> fallback_;  // From before failures that may prove to be a breakdown.

  std::size_t widest_batch_ = 0;
  double busy_seconds_ = 0;
  std::uint64_t pruned_ = 0;
  std::uint64_t steps_ = 0;
};

}  // namespace troupe::engines
