#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "actors/learn/model/linear_learner.hpp"
#include "actors/learn/training/input_log.hpp"

namespace troupe::learn {

/// Appends a number as `-p` has it.
void append_number(std::string& text, float value);

/// What one batch adds to the progress table, the `-p` file and the `-r` file.
struct report_text {
  std::string progress;
  std::string predictions;
  std::string raw;
};

struct loss_sums {
  double loss = 0;
  double log_loss = 0;  // Only with `probabilities`.
  double weight = 0;

  void add(const loss_sums& more);
  [[nodiscard]] std::optional<double> mean() const {
    return weight > 0 ? std::optional{loss / weight} : std::nullopt;
  }

  void serialize(auto& archive) { archive(loss, log_loss, weight); }
};

/// What some examples add up to.
struct example_counts {
  double weight = 0;  ///< Unlabelled examples included.
  double label_sum = 0;
  std::uint64_t examples = 0;
  std::uint64_t labelled = 0;
  std::uint64_t diverged = 0;
  std::uint64_t features = 0;
};

/// A batch's losses, scored where it was learned.
struct block_score {
  loss_sums trained;
  loss_sums held_out;
  example_counts counts;
  formats::example_record last_header{};  ///< This and the next are for the progress table.
  outcome last_result{};

  void serialize(auto& archive) {
    archive(trained, held_out, counts.weight, counts.label_sum, counts.examples, counts.labelled,
            counts.diverged, counts.features, last_header.label, last_result.prediction,
            last_result.features);
  }
};

/// When the progress table gets a row, by the importance so far.
struct row_spacing {
  double step = 2;
  bool is_added = false;  ///< Otherwise it is a factor.
};

/// Scores predictions, and words the results as Vowpal Wabbit does.
class score_keeper {
 public:
  score_keeper(model_settings chosen, bool wants_predictions, bool wants_raw,
               row_spacing spacing = {});

  /// The settings, and the head of the progress table.
  [[nodiscard]] std::string heading() const;

  /// Has `binary` and `oaa` predict these names; see `table_schema::labels`.
  void name_labels(std::vector<std::string> names) {
    if (!names.empty())
      labels_ = std::move(names);
  }

  report_text add(const example_batch& batch, const batch_results& results);

  /// The same in two steps, with at most one row of progress. The batch and its results are needed
  /// only for the predictions' text.
  static block_score score_block(const model_settings& chosen, const example_batch& batch,
                                 const batch_results& results);
  report_text add(const block_score& score, const example_batch& batch,
                  const batch_results& results);

  /// Returns the mean loss on the pass's held-out examples, if there were any.
  std::optional<double> end_pass();

  [[nodiscard]] std::string summary(const input_log& input, double seconds) const;

  /// For each pass, without those that are held out.
  [[nodiscard]] std::uint64_t examples() const { return counts_.examples / std::max(passes_, 1U); }

  /// Of all passes, with those that are held out.
  [[nodiscard]] std::uint64_t labelled() const { return counts_.labelled; }
  [[nodiscard]] std::uint64_t diverged() const { return counts_.diverged; }

  /// The best pass's holdout loss, or else the training loss. Nothing until there has been a label
  /// of some importance.
  [[nodiscard]] std::optional<double> average_loss() const { return reported().mean(); }

  void serialize(auto& archive) {
    archive(trained_.total, trained_.recent, held_out_.total, held_out_.recent, this_pass_,
            best_pass_, counts_.weight, counts_.label_sum, next_row_, passes_, counts_.examples,
            counts_.labelled, counts_.diverged, counts_.features);
  }

 private:
  /// The losses so far, and those since the last row of the progress table.
  struct tally {
    loss_sums total;
    loss_sums recent;

    void add(const loss_sums& more);
  };

  [[nodiscard]] const loss_sums& reported() const {
    return best_pass_ ? *best_pass_ : trained_.total;
  }
  [[nodiscard]] loss_sums losses(const formats::example_record& header,
                                 const outcome& result) const;
  std::span<const float> load_scores(const batch_results& results, std::size_t example);
  void count(const formats::example_record& header, const outcome& result, bool held_out);
  void write(std::string_view tag, const outcome& result, std::span<const float> raw,
             report_text& text) const;
  [[nodiscard]] std::string_view name_of(float prediction) const;
  [[nodiscard]] std::string shown(float label) const;
  std::string progress_row(const formats::example_record& header, const outcome& result);

  model_settings settings_;
  bool wants_predictions_;
  bool wants_raw_;
  std::vector<std::string> labels_;
  std::vector<float> probabilities_;  // Of the current example, if they are asked for.
  tally trained_;
  tally held_out_;
  loss_sums this_pass_;
  std::optional<loss_sums> best_pass_;
  example_counts counts_;
  row_spacing spacing_;
  double next_row_;
  unsigned passes_ = 0;
};

}  // namespace troupe::learn
