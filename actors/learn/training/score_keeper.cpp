#include "actors/learn/training/score_keeper.hpp"

#include <cmath>
#include <iterator>
#include <utility>

#include <fmt/format.h>

#include "actors/learn/model/loss.hpp"

namespace troupe::learn {

namespace {

/// Stands for infinity, as in Vowpal Wabbit.
constexpr double log_loss_of_zero = 999;

std::string format_loss(std::optional<double> loss) {
  return loss ? fmt::format("{:.6f}", *loss) : "n.a.";
}

/// Whole numbers have no decimals, and others six.
void append_number(std::string& text, float value) {
  if (!(std::abs(value) <= 1e9F)) {
    fmt::format_to(std::back_inserter(text), "{:.0f}", value);
  } else {
    // A float times a million is exact in a double, so this rounds as printf does, but faster.
    const auto millionths = static_cast<std::uint64_t>(std::rint(std::abs(value) * 1e6));
    if (value < 0)
      text += '-';
    text += fmt::format_int{millionths / 1000000}.c_str();
    if (value != std::floor(value))
      text.append(1, '.').append(fmt::format_int{millionths % 1000000 + 1000000}.data() + 1, 6);
  }
}

void end_line(std::string& text, std::string_view tag) {
  if (!tag.empty())
    text.append(1, ' ').append(tag);
  text += '\n';
}

/// As in `1:0.25 2:0.75`, or with the names that the classes have.
void append_by_class(std::string& text, std::span<const float> values,
                     std::span<const std::string> names) {
  for (std::size_t c = 0; c < values.size(); ++c) {
    text.append(c > 0 ? " " : "");
    text.append(c < names.size() && !names[c].empty() ? names[c].c_str()
                                                      : fmt::format_int{c + 1}.c_str());
    fmt::format_to(std::back_inserter(text), ":{:g}", values[c]);
  }
}

}  // namespace

std::vector<std::string> input_log::add(const formats::block_notes& notes) {
  if (!notes.file.empty())
    name_ = notes.file;
  if (notes.starts_file) {
    lines_ = 0;
    files_ += first_pass_ ? 1 : 0;
  }
  const auto line = [&](std::uint32_t in_block) { return place{name_, lines_ + in_block}; };
  std::vector<std::string> warnings;
  if (first_pass_)
    warnings = notes.table.warnings;
  if (notes.bad_line > 0) {
    const place where{name_, lines_ + notes.bad_line, notes.bad_column};
    if (notes.skipped == 0)
      throw input_error{where, notes.bad_cause};
    if (skipped_ == 0)
      warnings.push_back(where.describe(notes.bad_cause + "; skipping this and other bad lines"));
  }
  if (notes.zero_label_line > 0 && !std::exchange(saw_zero_label_, true))
    warnings.push_back(
        line(notes.zero_label_line).describe("label 0 is read as -1, here and below"));
  if (notes.numeric_tag_line > 0 && training_ && !numeric_tag_) {
    numeric_tag_ = line(notes.numeric_tag_line);
    warnings.push_back(numeric_tag_->describe(
        "the line has a tag but no label; a label needs a space before the '|'"));
  }
  if (notes.stray_line > 0 && first_pass_ && !std::exchange(saw_stray_text_, true))
    warnings.push_back(line(notes.stray_line).describe(notes.stray_cause));
  if (notes.totals_line > 0 && notes.table.ends_file && first_pass_) {
    warnings.push_back(line(notes.totals_line)
                           .describe("this row seems to hold totals, but is read like any other; "
                                     "remove it if it is no data"));
  }
  lines_ += notes.lines;
  bytes_ += notes.text_bytes;
  skipped_ += first_pass_ ? notes.skipped : 0;
  return warnings;
}

void input_log::rewind() {
  lines_ = 0;
  first_pass_ = false;
}

std::string input_log::skipped_warning() const {
  return fmt::format("{}: bad lines skipped: {}", name_, skipped_);
}

input_error input_log::no_label_error() const {
  std::string cause = "no example has a label, so there is nothing to learn";
  if (numeric_tag_)
    return {*numeric_tag_, cause + "; a label needs a space before the '|'"};
  if (skipped_ > 0)
    cause += fmt::format("; {} bad lines were skipped", skipped_);
  return {{files_ > 1 ? fmt::format("all {} input files", files_) : name_}, cause};
}

void loss_sums::add(const loss_sums& more) {
  loss += more.loss;
  log_loss += more.log_loss;
  weight += more.weight;
}

void score_keeper::tally::add(const loss_sums& more) {
  total.add(more);
  recent.add(more);
}

score_keeper::score_keeper(model_settings chosen, bool wants_predictions, bool wants_raw)
    : settings_{std::move(chosen)}, wants_predictions_{wants_predictions}, wants_raw_{wants_raw} {}

std::string score_keeper::heading() const {
  std::string text = fmt::format("Num weight bits = {}\n", settings_.bits);
  if (settings_.ftrl) {
    text += fmt::format("ftrl_alpha = {:g}\nftrl_beta = {:g}\n", settings_.ftrl_alpha,
                        settings_.ftrl_beta);
  } else {
    text += fmt::format("learning rate = {:g}\ninitial_t = {:g}\npower_t = {:g}\n",
                        settings_.learning_rate, settings_.initial_t, settings_.power_t);
  }
  for (const auto& [name, penalty] : {std::pair{"l1", settings_.l1}, {"l2", settings_.l2}}) {
    if (penalty > 0)
      text += fmt::format("using {} regularization = {:g}\n", name, penalty);
  }
  return text +
         "average  since         example        example        current        current  current\n"
         "loss     last          counter         weight          label        predict features\n";
}

report_text score_keeper::add(const example_batch& batch, const batch_results& results) {
  report_text text;
  const std::size_t scores = settings_.kept_scores(wants_raw_);
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const example_view example = batch[i];
    const outcome& result = results.outcomes[i];
    const std::span<const float> raw{results.raw.data() + i * scores, scores};
    if (settings_.probabilities)
      probabilities_ = class_probabilities(raw);
    count(example.header, result, batch.held_out(i));
    write(example.tag, result, raw, text);
    if (weight_ >= next_row_)
      text.progress += progress_row(example.header, result);
  }
  return text;
}

loss_sums score_keeper::losses(const formats::example_record& header, const outcome& result) const {
  double loss = 0;
  if (settings_.classes > 0)
    loss = result.prediction == header.label ? 0 : 1;
  else if (settings_.binary)
    loss = (result.prediction > 0) == (header.label > 0) ? 0 : 1;
  else
    loss = loss_point{settings_, result.prediction, header.label}.value();
  double log_loss = 0;
  if (settings_.probabilities) {
    const double right = probabilities_[static_cast<std::size_t>(header.label) - 1];
    log_loss = right > 0 ? -std::log(right) : log_loss_of_zero;
  }
  return {header.importance * loss, header.importance * log_loss, header.importance};
}

void score_keeper::count(const formats::example_record& header, const outcome& result,
                         bool held_out) {
  diverged_ += result.diverged ? 1 : 0;
  if (header.labelled()) {
    ++labelled_;
    const loss_sums own = losses(header, result);
    if (held_out) {
      held_out_.add(own);
      this_pass_.add(own);
      return;
    }
    trained_.add(own);
    if (settings_.classes == 0)
      label_sum_ += double{header.importance} * header.label;
  }
  ++examples_;
  weight_ += header.importance;
  features_ += result.features;
}

/// Empty if the prediction is written as a number.
std::string_view score_keeper::name_of(float prediction) const {
  if (labels_.empty())
    return {};
  if (settings_.classes > 0)
    return labels_.at(static_cast<std::size_t>(prediction) - 1);
  return settings_.binary ? labels_.at(prediction > 0 ? 1 : 0) : std::string_view{};
}

void score_keeper::write(std::string_view tag, const outcome& result, std::span<const float> raw,
                         report_text& text) const {
  if (wants_predictions_) {
    if (settings_.probabilities)
      append_by_class(text.predictions, probabilities_, labels_);
    else if (const std::string_view name = name_of(result.prediction); !name.empty())
      text.predictions += name;
    else
      append_number(text.predictions, output_value(settings_, result.prediction));
    end_line(text.predictions, tag);
  }
  if (wants_raw_) {
    if (settings_.classes > 0)
      append_by_class(text.raw += ' ', raw, labels_);
    else
      append_number(text.raw, raw.front());
    end_line(text.raw, tag);
  }
}

std::optional<double> score_keeper::end_pass() {
  ++passes_;
  const loss_sums ended = std::exchange(this_pass_, {});
  if (ended.mean() && (!best_pass_ || ended.mean() < best_pass_->mean()))
    best_pass_ = ended;
  return ended.mean();
}

std::string score_keeper::progress_row(const formats::example_record& header,
                                       const outcome& result) {
  // The training loss means little once the examples have been seen before.
  tally& shown = best_pass_ ? held_out_ : trained_;
  next_row_ = 2 * weight_;
  const int decimals = settings_.classes > 0 ? 0 : 4;
  std::string predicted =
      fmt::format("{:.{}f}", output_value(settings_, result.prediction), decimals);
  if (settings_.probabilities) {
    predicted += fmt::format("({:2.0f}%)",
                             100 * probabilities_[static_cast<std::size_t>(result.prediction) - 1]);
  }
  return fmt::format("{:<8} {:<8} {:>12} {:>14.1f} {:>14} {:>14} {:>8}{}\n",
                     format_loss(shown.total.mean()),
                     format_loss(std::exchange(shown.recent, {}).mean()), examples_, weight_,
                     header.labelled() ? fmt::format("{:.{}f}", header.label, decimals) : "unknown",
                     predicted, result.features, best_pass_ ? " h" : "");
}

std::string score_keeper::summary(const input_log& input, double seconds) const {
  std::string text = "\nfinished run\n";
  if (passes_ > 1)
    text +=
        fmt::format("number of examples per pass = {}\npasses used = {}\n", examples(), passes_);
  else
    text += fmt::format("number of examples = {}\n", examples());
  const char* const mark = best_pass_ ? " h" : "";
  text += fmt::format(
      "weighted example sum = {:.6f}\nweighted label sum = {:.6f}\naverage loss = {}{}\n", weight_,
      label_sum_, format_loss(average_loss()), mark);
  if (settings_.probabilities && reported().weight > 0) {
    text += fmt::format("average multiclass log loss = {:.6f}{}\n",
                        reported().log_loss / reported().weight, mark);
  }
  text += fmt::format("total feature number = {}\n", features_);
  if (input.skipped() > 0)
    text += fmt::format("skipped bad lines = {}\n", input.skipped());
  return text + fmt::format("time = {:.3f} s, {:.1f} MB/s, {:.0f} examples/s\n", seconds,
                            static_cast<double>(input.bytes()) / 1e6 / seconds,
                            static_cast<double>(examples_) / seconds);
}

}  // namespace troupe::learn
