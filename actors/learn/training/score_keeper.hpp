#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <troupe/error.hpp>

#include "actors/learn/model/linear_learner.hpp"
#include "base/formats/vw/example_batch.hpp"

namespace troupe::learn {

/// Follows the batches in file order, and gives their notes the line numbers of the file.
class input_log {
 public:
  input_log(std::string name, bool training) : name_{std::move(name)}, training_{training} {}

  /// Returns the warnings that have not been given before. Throws `input_error` for a bad line.
  std::vector<std::string> add(const formats::block_notes& notes);

  /// Starts another pass, which repeats no warning and counts no skipped line again.
  void rewind();

  /// The file that is being read.
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Of all passes together.
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  [[nodiscard]] std::uint64_t skipped() const { return skipped_; }

  /// The line that counts the skipped lines.
  [[nodiscard]] std::string skipped_warning() const;

  /// The error for a training run that met no label.
  [[nodiscard]] input_error no_label_error() const;

  /// For checkpoints. The file may have another name by then.
  void serialize(auto& archive) {
    archive(lines_, bytes_, skipped_, numeric_tag_, files_, saw_zero_label_, first_pass_);
  }

 private:
  std::string name_;
  bool training_;
  std::uint64_t lines_ = 0;
  std::uint64_t bytes_ = 0;
  std::uint64_t skipped_ = 0;
  std::optional<place> numeric_tag_;
  std::size_t files_ = 0;
  bool saw_zero_label_ = false;
  bool saw_stray_text_ = false;
  bool first_pass_ = true;
};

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

/// Scores predictions, and words the results as Vowpal Wabbit does.
class score_keeper {
 public:
  score_keeper(model_settings chosen, bool wants_predictions, bool wants_raw);

  /// The settings, and the head of the progress table.
  [[nodiscard]] std::string heading() const;

  /// Has `binary` and `oaa` predict these names; see `table_schema::labels`.
  void name_labels(std::vector<std::string> names) { labels_ = std::move(names); }

  report_text add(const example_batch& batch, const batch_results& results);

  /// Returns the mean loss on the pass's held-out examples, if there were any.
  std::optional<double> end_pass();

  [[nodiscard]] std::string summary(const input_log& input, double seconds) const;

  /// For each pass, without those that are held out.
  [[nodiscard]] std::uint64_t examples() const { return examples_ / std::max(passes_, 1U); }

  /// Of all passes, with those that are held out.
  [[nodiscard]] std::uint64_t labelled() const { return labelled_; }
  [[nodiscard]] std::uint64_t diverged() const { return diverged_; }

  /// The best pass's holdout loss, or else the training loss. Nothing until there has been a label
  /// of some importance.
  [[nodiscard]] std::optional<double> average_loss() const { return reported().mean(); }

  void serialize(auto& archive) {
    archive(trained_.total, trained_.recent, held_out_.total, held_out_.recent, this_pass_,
            best_pass_, weight_, label_sum_, next_row_, passes_, examples_, labelled_, diverged_,
            features_);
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
  void count(const formats::example_record& header, const outcome& result, bool held_out);
  void write(std::string_view tag, const outcome& result, std::span<const float> raw,
             report_text& text) const;
  [[nodiscard]] std::string_view name_of(float prediction) const;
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
  double weight_ = 0;  // Unlabelled examples included.
  double label_sum_ = 0;
  double next_row_ = 1;
  unsigned passes_ = 0;
  std::uint64_t examples_ = 0;
  std::uint64_t labelled_ = 0;
  std::uint64_t diverged_ = 0;
  std::uint64_t features_ = 0;
};

}  // namespace troupe::learn
