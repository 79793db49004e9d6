#pragma once

#include <cstdint>
#include <optional>

#include "actors/learn/model/settings.hpp"

namespace troupe::learn {

/// Decides which examples are held out, which pass gives the model, and when training stops.
class pass_tracker {
 public:
  struct rules {
    std::uint64_t passes = 1;
    std::uint64_t holdout_period = 0;  ///< 0 holds out nothing.
    bool counts_blank_lines = false;
    std::uint64_t longest_wait = 3;  ///< Passes in a row without a better holdout loss.
    std::optional<std::uint64_t> holdout_after{};  ///< Replaces the period.

    [[nodiscard]] bool holds_out() const { return holdout_period > 0 || holdout_after; }
  };

  struct verdict {
    bool keep_model = false;
    bool go_on = false;
  };

  explicit pass_tracker(rules chosen) : rules_{chosen} {}

  /// Marks the held-out examples of a batch that has this many before it.
  static void hold_out(const rules& chosen, example_batch& batch, std::uint64_t before) {
    batch.holdout = shared_array<std::uint8_t>{batch.size()};
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const std::uint64_t number =
          before + i + 1 + (chosen.counts_blank_lines ? batch[i].header.blanks : 0);
      batch.holdout[i] =
          static_cast<std::uint8_t>(chosen.holdout_after ? number > *chosen.holdout_after
                                                         : number % chosen.holdout_period == 0);
    }
  }

  /// Marks the next batch's held-out examples. Returns the examples before it in this pass.
  std::uint64_t admit(example_batch& batch) {
    const std::uint64_t first = examples_;
    if (rules_.holds_out())
      hold_out(rules_, batch, first + (rules_.counts_blank_lines ? blanks_ : 0));
    examples_ += batch.size();
    blanks_ += batch.notes.blank_lines;
    return first;
  }

  /// For a batch that was learned elsewhere.
  void count(std::uint64_t examples) { examples_ += examples; }

  /// Without a holdout loss, all passes run and the last one gives the model.
  verdict end_pass(std::optional<double> holdout_loss) {
    examples_ = blanks_ = 0;
    ++finished_;
    if (!holdout_loss)
      return {!may_go_on(), may_go_on()};
    const bool better = !best_ || *holdout_loss < *best_;
    if (better)
      best_ = holdout_loss;
    setbacks_ = better ? 0 : setbacks_ + 1;
    return {better, may_go_on()};
  }

  [[nodiscard]] const rules& chosen() const { return rules_; }
  [[nodiscard]] std::uint64_t finished() const { return finished_; }

  /// Those of the current pass so far.
  [[nodiscard]] std::uint64_t examples() const { return examples_; }

  /// Whether the rules allow the current pass.
  [[nodiscard]] bool may_go_on() const {
    return finished_ < rules_.passes && setbacks_ < rules_.longest_wait;
  }

  void serialize(auto& archive) { archive(examples_, blanks_, finished_, setbacks_, best_); }

 private:
  rules rules_;
  std::uint64_t examples_ = 0;
  std::uint64_t blanks_ = 0;
  std::uint64_t finished_ = 0;
  std::uint64_t setbacks_ = 0;
  std::optional<double> best_;
};

}  // namespace troupe::learn
