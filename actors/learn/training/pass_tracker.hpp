#pragma once

#include <cstdint>
#include <optional>

#include "base/formats/vw/example_batch.hpp"

namespace troupe::learn {

/// Decides which examples are held out, which pass gives the model, and when training stops.
class pass_tracker {
 public:
  struct rules {
    std::uint64_t passes = 1;
    std::uint64_t holdout_period = 0;  ///< 0 holds out nothing.
    bool counts_blank_lines = false;
    std::uint64_t longest_wait = 3;  ///< Passes in a row without a better holdout loss.
  };

  struct verdict {
    bool keep_model = false;
    bool go_on = false;
  };

  explicit pass_tracker(rules chosen) : rules_{chosen} {}

  /// Marks the next batch's held-out examples. Returns the examples before it in this pass.
  std::uint64_t admit(example_batch& batch) {
    const std::uint64_t first = examples_;
    if (rules_.holdout_period > 0) {
      batch.holdout = shared_array<std::uint8_t>{batch.size()};
      for (std::size_t i = 0; i < batch.size(); ++i) {
        const std::uint64_t blanks = blanks_ + batch[i].header.blanks;
        const std::uint64_t number = first + i + 1 + (rules_.counts_blank_lines ? blanks : 0);
        batch.holdout[i] = number % rules_.holdout_period == 0 ? 1 : 0;
      }
    }
    examples_ += batch.size();
    blanks_ += batch.notes.blank_lines;
    return first;
  }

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
