#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include <fmt/format.h>

#include <troupe/atomic_file.hpp>
#include <troupe/records.hpp>

#include "actors/learn/model/linear_learner.hpp"
#include "actors/learn/model/model_file.hpp"
#include "actors/learn/training/readable_model.hpp"
#include "actors/learn/training/score_keeper.hpp"
#include "base/formats/csv/cells.hpp"
#include "base/formats/vw/example_batch.hpp"

namespace troupe::learn {

/// The files of a run, which each pass may write anew. One thread at a time may use it. Calls block
/// on the disk, and throw `error`.
class training_outputs {
 public:
  struct output {
    std::string parameter;
    std::string path;             ///< Empty if it is not wanted.
    atomic_file* file = nullptr;  ///< Null also for standard output.
  };

  struct places {
    output predictions;
    output raw;
    output binary;
    output readable;
    output named;
  };

  /// `print` takes what goes to standard output.
  void open(places opened, bool several_passes, byte_sink print) {
    to_ = std::move(opened);
    several_passes_ = several_passes;
    print_ = std::move(print);
  }

  /// By parameter.
  [[nodiscard]] std::map<std::string, atomic_file*> files() const {
    std::map<std::string, atomic_file*> found;
    for (const output* each :
         {&to_.predictions, &to_.raw, &to_.binary, &to_.readable, &to_.named}) {
      if (each->file != nullptr)
        found[each->parameter] = each->file;
    }
    return found;
  }

  void add_predictions(const report_text& text) const {
    write(to_.predictions, text.predictions);
    write(to_.raw, text.raw);
  }

  void restart_predictions() const {
    restart(to_.predictions);
    restart(to_.raw);
  }

  /// `names` must last until `finish_model`.
  void begin_model(const setting_list& chosen, const setting_list& state,
                   const std::optional<table_schema>& table,
                   const std::optional<name_book>& names) {
    pending_ = saved_penalties(state);
    if (!to_.binary.path.empty())
      model_writer_.emplace(restarted(to_.binary), chosen, state, table);
    if (!to_.readable.path.empty())
      text_writers_.emplace_back(restarted(to_.readable), chosen, nullptr);
    if (names)
      text_writers_.emplace_back(restarted(to_.named), chosen, &*names);
  }

  /// Slots must come in rising order. It changes their weights.
  void add_slots(std::span<stored_slot> used) {
    if (model_writer_)
      model_writer_->add(used);
    // People want the weights that predictions use.
    for (stored_slot& each : used)
      each.weight = pending_.effective(each.weight);
    for (readable_writer& writer : text_writers_)
      writer.add(used);
  }

  void finish_model() {
    if (model_writer_)
      model_writer_->finish();
    std::ranges::for_each(text_writers_, &readable_writer::finish);
    text_writers_.clear();
  }

 private:
  void write(const output& to, std::string_view text) const {
    if (to.file != nullptr)
      to.file->write(text);
    else if (!text.empty())
      print_(text);
  }

  void restart(const output& stale) const {
    if (stale.file != nullptr && several_passes_)
      *stale.file = atomic_file{stale.path};
  }

  [[nodiscard]] byte_sink restarted(const output& stale) const {
    restart(stale);
    return [this, &stale](std::string_view text) { write(stale, text); };
  }

  places to_;
  bool several_passes_ = false;
  byte_sink print_;
  penalties pending_;
  std::optional<model_writer> model_writer_;
  std::deque<readable_writer> text_writers_;
};

/// A batch's examples with their predictions. They are numbered from `next`, which moves on.
inline scored_items scored_examples(const example_batch& batch, const batch_results& results,
                                    std::uint64_t& next) {
  scored_items items{.header = "example,score,label,tag", .position = next};
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const example_view example = batch[i];
    const bool labelled = example.header.labelled();
    items.ids.push_back(next++);
    items.scores.push_back(results.outcomes[i].prediction);
    items.labels.push_back(labelled ? example.header.label : NAN);
    items.fields.push_back(fmt::format("{},{}",
                                       labelled ? fmt::to_string(example.header.label) : "",
                                       formats::as_csv_cell(example.tag)));
  }
  return items;
}

}  // namespace troupe::learn
