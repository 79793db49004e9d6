#pragma once

// The messages between the readers, the broker and the instances of the learner.
//
// The first reader is the *dealer*, which hands out the input's blocks. Block numbers run on
// through all files and passes, and every pass gives the same batches.
//
// A model has *parts*: its shards, its replicas, or just itself. Part p lives on instance
// p % instances, so the parts do not depend on the number of ranks.
//
// Examples take one of three ways:
// - To a whole model, or to replicas that merge after each pass, they go through the broker.
// - To shards, the features go straight from the reader, and the broker gets the rest.
// - Under `merge_every`, each reader is a dealer for the replicas beside it, and the broker gets
//   only their reports. Block numbers then are those of a `round_plan`, and start anew in each
//   pass.

#include <cstdint>
#include <string>

#include <troupe/kind.hpp>

#include "actors/job/run/typed.hpp"
#include "actors/learn/model/linear_learner.hpp"
#include "actors/learn/model/model_file.hpp"
#include "actors/learn/replicas/table_merge.hpp"
#include "actors/learn/replicas/turn_order.hpp"
#include "actors/learn/ring/ring_messages.hpp"
#include "actors/learn/ring/shard_input.hpp"
#include "base/formats/vw/input_files.hpp"

namespace troupe::learn {

/// What the broker calls and the learner serves.
inline constexpr const char* learner_protocol = "learn.model";

inline port examples_port() {
  port examples =
      port_of<example_batch>("examples", "examples", "Hashed examples, in numbered batches");
  examples.needs_reader = true;
  return examples;
}

struct reading_order {
  setting_list chosen;
  formats::table_expectations tables;
  bool several_passes = false;
  bool keep_names = false;
  formats::input_position start;  ///< Where a resumed job's first pass goes on.
  std::uint64_t first_turn = 0;   ///< The same, under `merge_every`.
  std::optional<round_plan> rounds;
  std::vector<caf::actor> learners;  ///< Those with parts, if examples go straight to them.

  void serialize(auto& archive) {
    archive(chosen, tables, several_passes, keep_names, start, first_turn, rounds, learners);
  }
};

struct reading_plan {
  reading_order order;
  std::vector<formats::input_file> files;
  bool cached = false;

  void serialize(auto& archive) { archive(order, files, cached); }
};

struct input_description {
  std::string name;  ///< What a heading calls all the files together.
  std::uint32_t lanes = 1;

  void serialize(auto& archive) { archive(name, lanes); }
};

/// Where the user wants the model. A path is empty if that form is not wanted.
struct model_paths {
  std::string binary;
  std::string readable;
  std::string named;

  [[nodiscard]] bool any() const { return !(binary.empty() && readable.empty() && named.empty()); }

  void serialize(auto& archive) { archive(binary, readable, named); }
};

struct model_description {
  setting_list chosen;
  setting_list saved_state;  ///< Empty for a new model.
  bool training = false;
  std::uint32_t parts = 1;
  model_paths paths;
  formats::table_expectations tables;
  std::optional<round_plan> rounds;  ///< The dealer chooses its lanes.
  bool audits = false;

  void serialize(auto& archive) {
    archive(chosen, saved_state, training, parts, paths, tables, rounds, audits);
  }
};

/// The shards' next block.
struct block_launch {
  std::uint64_t block = 0;
  shared_array<std::uint8_t> holdout;

  void serialize(auto& archive) { archive(block, holdout); }
};

/// Has the replicas take some turns, and then merge.
struct round_order {
  /// How much of the examples the broker's outputs need.
  enum class detail : std::uint8_t { losses, predictions, features };

  std::uint64_t first_turn = 0;
  std::uint64_t end_turn = 0;
  std::uint64_t holdout_period = 0;
  detail wanted = detail::losses;

  void serialize(auto& archive) { archive(first_turn, end_turn, holdout_period, wanted); }
};

struct replica_results {
  std::uint32_t replica = 0;
  std::uint64_t block = 0;
  batch_results results;

  void serialize(auto& archive) { archive(replica, block, results); }
};

struct slot_range {
  shared_array<stored_slot> used;
  std::uint64_t end = 0;  ///< The first slot that it does not cover.

  void serialize(auto& archive) { archive(used, end); }
};

using allow_atom = caf::atom_constant<caf::atom("allow")>;
using rewind_atom = caf::atom_constant<caf::atom("rewind")>;
using finish_atom = caf::atom_constant<caf::atom("finish")>;
using want_atom = caf::atom_constant<caf::atom("want")>;
using parse_atom = caf::atom_constant<caf::atom("parse")>;
using replay_atom = caf::atom_constant<caf::atom("replay")>;
using leave_atom = caf::atom_constant<caf::atom("leave")>;
using describe_atom = caf::atom_constant<caf::atom("describe")>;
using learn_atom = caf::atom_constant<caf::atom("learn")>;
using turns_atom = caf::atom_constant<caf::atom("turns")>;
using end_pass_atom = caf::atom_constant<caf::atom("end_pass")>;
using slots_atom = caf::atom_constant<caf::atom("slots")>;
using settle_atom = caf::atom_constant<caf::atom("settle")>;
using pass_end_atom = caf::atom_constant<caf::atom("pass_end")>;

using reader_handle = caf::typed_actor<
    // From the broker to the dealer. Under `merge_every`, the second and third go to each dealer.
    caf::reacts_to<reading_order>,              // It answers with an `input_description`.
    caf::reacts_to<allow_atom, std::uint64_t>,  // This many blocks, or turns, may have been dealt.
    caf::reacts_to<rewind_atom>,                // Deal another pass.
    caf::reacts_to<finish_atom>,                // No more passes are needed.
    // From a reader to the dealer, with its instance: it has room for a block.
    caf::reacts_to<want_atom, std::uint64_t>,
    // From the dealer to every reader, before any block.
    caf::reacts_to<reading_plan>,
    // A block's number, where to find it, and whether to keep it in the cache.
    caf::reacts_to<parse_atom, std::uint64_t, formats::block_order, bool>,
    // A block's number, and the number that it had when it was cached.
    caf::reacts_to<replay_atom, std::uint64_t, std::uint64_t>,
    caf::reacts_to<leave_atom>>;  // No more blocks will come.

using learner_handle = caf::typed_actor<
    // From the broker.
    // Set up the parts, with raw predictions or without. It answers with a `model_description`.
    caf::reacts_to<describe_atom, bool>,
    // For a replica or a whole model: its number and its share. It answers with `replica_results`.
    caf::reacts_to<learn_atom, std::uint32_t, example_batch>,
    // A part and one of its slots. It answers with the `slot_range` that starts there.
    caf::reacts_to<slots_atom, std::uint32_t, std::uint64_t>,

    // From the broker, down the `ring_tree`.
    // The shards trade their predictions of a block for feedback.
    caf::reacts_to<block_launch>, caf::reacts_to<ring_feedback>,
    caf::reacts_to<round_order>,  // Each replica answers with a `turn_report` for each block.
    // A pass is scored. Merge the replicas, and multiply the rate by this factor.
    caf::reacts_to<end_pass_atom, double>,
    // Each part sends it back before a checkpoint, which shows that its feedback or merge is in.
    caf::reacts_to<settle_atom>,

    // From the readers.
    caf::reacts_to<shard_input>,
    caf::reacts_to<example_batch>,  // For the replica whose turn it is.
    // A replica, and how many turns it has in this pass. It tells the broker.
    caf::reacts_to<turns_atom, std::uint32_t, std::uint64_t>,

    // From other instances.
    caf::reacts_to<prediction_bundle>, caf::reacts_to<merge_message>>;

/// The batches come on the port `examples`.
using broker_handle = caf::typed_actor<
    // From the dealer.
    caf::reacts_to<input_description>,
    caf::reacts_to<pass_end_atom, std::uint64_t>,  // With the count of blocks dealt in all.
    // The learner's answers.
    caf::reacts_to<model_description>, caf::reacts_to<replica_results>,
    caf::reacts_to<prediction_bundle>, caf::reacts_to<turn_report>,
    caf::reacts_to<turns_atom, std::uint32_t, std::uint64_t>, caf::reacts_to<slot_range>,
    caf::reacts_to<settle_atom>,
    caf::reacts_to<end_pass_atom, setting_list>>;  // With one part's share of the saved state.

}  // namespace troupe::learn

TROUPE_MESSAGE(troupe::formats::block_order);
TROUPE_MESSAGE(troupe::learn::reading_plan);
TROUPE_MESSAGE(troupe::formats::example_batch);
TROUPE_MESSAGE(troupe::learn::reading_order);
TROUPE_MESSAGE(troupe::learn::input_description);
TROUPE_MESSAGE(troupe::learn::setting_list);
TROUPE_MESSAGE(troupe::learn::model_description);
TROUPE_MESSAGE(troupe::learn::replica_results);
TROUPE_MESSAGE(troupe::learn::prediction_bundle);
TROUPE_MESSAGE(troupe::learn::shard_input);
TROUPE_MESSAGE(troupe::learn::block_launch);
TROUPE_MESSAGE(troupe::learn::round_order);
TROUPE_MESSAGE(troupe::learn::turn_report);
TROUPE_MESSAGE(troupe::learn::merge_message);
TROUPE_MESSAGE(troupe::learn::ring_feedback);
TROUPE_MESSAGE(troupe::learn::slot_range);
