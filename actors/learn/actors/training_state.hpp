#pragma once

// What training keeps in a checkpoint. Whatever grows with the model is saved in bounded pieces.
// All of these block on the disk, and throw as the writer and the reader do. Loading also throws
// `input_error` for a state whose sizes or indices do not fit the settings.

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include <troupe/checkpoint.hpp>

#include "actors/learn/ring/delay_ring.hpp"
#include "actors/learn/ring/shard.hpp"
#include "actors/learn/training/held_predictions.hpp"
#include "actors/learn/training/pass_tracker.hpp"
#include "actors/learn/training/readable_model.hpp"
#include "actors/learn/training/roc_curve.hpp"
#include "actors/learn/training/score_keeper.hpp"
#include "base/formats/vw/input_position.hpp"
#include "base/formats/vw/table_binder.hpp"

namespace troupe::learn {

struct training_progress {
  formats::input_position position;
  std::uint64_t listed = 0;  ///< Examples that went to the port `scored`.
  std::chrono::nanoseconds elapsed{};
  bool concluded = false;  ///< The last pass is over, and the outputs are complete.

  void serialize(auto& archive) { archive(position, listed, elapsed, concluded); }
};

/// The rest of a broker's state. The settings decide which of these exist.
struct broker_state {
  std::optional<pass_tracker>& passes;
  std::optional<delay_ring>& ring;
  std::optional<input_log>& log;
  std::optional<score_keeper>& scores;
  std::optional<name_book>& names;
  std::map<std::string, atomic_file*> outputs;
};

void save_broker(const checkpoint_writer& out, const training_progress& progress,
                 const broker_state& state);
training_progress load_progress(const checkpoint_reader& in);
void load_broker(const checkpoint_reader& in, const training_progress& progress,
                 const broker_state& state);

/// What the broker knows of the input's tables. A checkpoint from before models had a schema goes
/// on reading them as it began to.
void save_tables(const checkpoint_writer& out, const formats::table_expectations& tables);
void load_tables(const checkpoint_reader& in, formats::table_expectations& tables);

/// What only `merge_every` needs: where the next round starts, and the state of the lanes.
void save_rounds(const checkpoint_writer& out, std::uint64_t turn, input_log& log,
                 const held_predictions& held);
std::uint64_t load_turn(const checkpoint_reader& in);
void load_lanes(const checkpoint_reader& in, input_log& log, held_predictions& held);

void save_curve(const checkpoint_writer& out, const roc_curve& curve, std::optional<double> area);
void load_curve(const checkpoint_reader& in, roc_curve& curve, std::optional<double>& area);

/// A part is loaded into a new one that has the same settings.
void save_part(const checkpoint_writer& out, std::uint32_t number, linear_learner& whole);
void save_part(const checkpoint_writer& out, std::uint32_t number, shard& range);
void load_part(const checkpoint_reader& in, std::uint32_t number, linear_learner& whole);
void load_part(const checkpoint_reader& in, std::uint32_t number, shard& range);

}  // namespace troupe::learn
