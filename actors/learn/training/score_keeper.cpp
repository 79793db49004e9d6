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

void loss_sums::add(const loss_sums& more) {
  loss += more.loss;
  log_loss += more.log_loss;
  weight += more.weight;
}

void score_keeper::tally::add(const loss_sums& more) {
  total.add(more);
  recent.add(more);
}

score_keeper::score_keeper(model_settings chosen, bool wants_predictions, bool wants_raw,
                           row_spacing spacing)
    : settings_{std::move(chosen)},
      wants_predictions_{wants_predictions},
      wants_raw_{wants_raw},
      labels_{settings_.labels},
      spacing_{spacing},
      next_row_{spacing.is_added ? spacing.step : 1} {}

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

/// Returns the example's kept scores, and turns them into `probabilities_` if those are asked for.
std::span<const float> score_keeper::load_scores(const batch_results& results,
                                                 std::size_t example) {
  const std::size_t scores = settings_.kept_scores(wants_raw_);
  const std::span<const float> raw{results.raw.data() + example * scores, scores};
  if (settings_.probabilities)
    probabilities_ = class_probabilities(raw);
  return raw;
}

report_text score_keeper::add(const example_batch& batch, const batch_results& results) {
  report_text text;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const example_view example = batch[i];
    const outcome& result = results.outcomes[i];
    const std::span<const float> raw = load_scores(results, i);
    count(example.header, result, batch.held_out(i));
    write(example.tag, result, raw, text);
    if (counts_.weight >= next_row_)
      text.progress += progress_row(example.header, result);
  }
  return text;
}

block_score score_keeper::score_block(const model_settings& chosen, const example_batch& batch,
                                      const batch_results& results) {
  if (batch.size() == 0)
    return {};
  score_keeper own{chosen, false, false};
  for (std::size_t i = 0; i < batch.size(); ++i) {
    own.load_scores(results, i);
    own.count(batch[i].header, results.outcomes[i], batch.held_out(i));
  }
  const std::size_t last = batch.size() - 1;
  return {own.trained_.total, own.held_out_.total, own.counts_, batch[last].header,
          results.outcomes[last]};
}

report_text score_keeper::add(const block_score& score, const example_batch& batch,
                              const batch_results& results) {
  report_text text;
  for (std::size_t i = 0; i < batch.size(); ++i)
    write(batch[i].tag, results.outcomes[i], load_scores(results, i), text);
  trained_.add(score.trained);
  held_out_.add(score.held_out);
  this_pass_.add(score.held_out);
  counts_.weight += score.counts.weight;
  counts_.label_sum += score.counts.label_sum;
  counts_.examples += score.counts.examples;
  counts_.labelled += score.counts.labelled;
  counts_.diverged += score.counts.diverged;
  counts_.features += score.counts.features;
  probabilities_.clear();
  if (counts_.weight >= next_row_)
    text.progress = progress_row(score.last_header, score.last_result);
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
  counts_.diverged += result.diverged ? 1 : 0;
  if (header.labelled()) {
    ++counts_.labelled;
    const loss_sums own = losses(header, result);
    if (held_out) {
      held_out_.add(own);
      this_pass_.add(own);
      return;
    }
    trained_.add(own);
    if (settings_.classes == 0)
      counts_.label_sum += double{header.importance} * header.label;
  }
  ++counts_.examples;
  counts_.weight += header.importance;
  counts_.features += result.features;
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
    // Vowpal Wabbit leaves `named_labels` out here.
    if (settings_.classes > 0)
      append_by_class(text.raw += ' ', raw, std::span{labels_}.subspan(settings_.labels.size()));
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

std::string score_keeper::shown(float label) const {
  if (std::isnan(label))
    return "unknown";
  if (!settings_.labels.empty())
    return std::string{name_of(label)};
  return fmt::format("{:.{}f}", label, settings_.classes > 0 ? 0 : 4);
}

std::string score_keeper::progress_row(const formats::example_record& header,
                                       const outcome& result) {
  // The training loss means little once the examples have been seen before.
  tally& latest = best_pass_ ? held_out_ : trained_;
  next_row_ = spacing_.is_added ? counts_.weight + spacing_.step : counts_.weight * spacing_.step;
  std::string predicted = shown(output_value(settings_, result.prediction));
  if (!probabilities_.empty()) {
    predicted += fmt::format("({:2.0f}%)",
                             100 * probabilities_[static_cast<std::size_t>(result.prediction) - 1]);
  }
  return fmt::format(
      "{:<8} {:<8} {:>12} {:>14.1f} {:>14} {:>14} {:>8}{}\n", format_loss(latest.total.mean()),
      format_loss(std::exchange(latest.recent, {}).mean()), counts_.examples, counts_.weight,
      shown(header.label), predicted, result.features, best_pass_ ? " h" : "");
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
      "weighted example sum = {:.6f}\nweighted label sum = {:.6f}\naverage loss = {}{}\n",
      counts_.weight, counts_.label_sum, format_loss(average_loss()), mark);
  if (settings_.probabilities && reported().weight > 0) {
    text += fmt::format("average multiclass log loss = {:.6f}{}\n",
                        reported().log_loss / reported().weight, mark);
  }
  text += fmt::format("total feature number = {}\n", counts_.features);
  if (input.skipped() > 0)
    text += fmt::format("skipped bad lines = {}\n", input.skipped());
  return text + fmt::format("time = {:.3f} s, {:.1f} MB/s, {:.0f} examples/s\n", seconds,
                            static_cast<double>(input.bytes()) / 1e6 / seconds,
                            static_cast<double>(counts_.examples) / seconds);
}

}  // namespace troupe::learn
