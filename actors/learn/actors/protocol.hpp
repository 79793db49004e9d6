#pragma once

// The messages between the readers, the broker and the instances of the learner.
//
// The first reader is the *dealer*, which hands out the input's blocks. Block numbers run on
// through all files and passes, and every pass gives the same batches.
//
// A model has *parts*: its shards, its replicas, or just itself. Part p lives on instance
// p % instances, so the parts do not depend on the number of ranks.

#include <cstdint>
#include <string>

#include <troupe/kind.hpp>

#include "actors/job/run/typed.hpp"
#include "actors/learn/model/linear_learner.hpp"
#include "actors/learn/model/model_file.hpp"
#include "actors/learn/ring/ring_messages.hpp"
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

  void serialize(auto& archive) { archive(chosen, tables, several_passes, keep_names, start); }
};

struct reading_plan {
  reading_order order;
  std::vector<formats::input_file> files;
  bool cached = false;

  void serialize(auto& archive) { archive(order, files, cached); }
};

struct input_description {
  std::string name;  ///< What a heading calls all the files together.

  void serialize(auto& archive) { archive(name); }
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

  void serialize(auto& archive) { archive(chosen, saved_state, training, parts, paths, tables); }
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
using end_pass_atom = caf::atom_constant<caf::atom("end_pass")>;
using slots_atom = caf::atom_constant<caf::atom("slots")>;
using settle_atom = caf::atom_constant<caf::atom("settle")>;
using pass_end_atom = caf::atom_constant<caf::atom("pass_end")>;

using reader_handle = caf::typed_actor<
    // From the broker to the dealer.
    caf::reacts_to<reading_order>,              // It answers with an `input_description`.
    caf::reacts_to<allow_atom, std::uint64_t>,  // This many blocks may have been dealt in all.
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

/// All of these come from the broker.
using learner_handle = caf::typed_actor<
    // Set up the parts, with raw predictions or without. It answers with a `model_description`.
    caf::reacts_to<describe_atom, bool>,
    // For a replica or a whole model: its number and its share. It answers with `replica_results`.
    caf::reacts_to<learn_atom, std::uint32_t, example_batch>,
    // Shards get every batch, and trade `shard_predictions` for feedback.
    caf::reacts_to<example_batch>, caf::reacts_to<ring_feedback>,
    // A pass is scored. Merge the replicas, and multiply the rate by this factor.
    caf::reacts_to<end_pass_atom, double>,
    // A part and one of its slots. It answers with the `slot_range` that starts there.
    caf::reacts_to<slots_atom, std::uint32_t, std::uint64_t>,
    // Is sent back before a checkpoint, which shows that all feedback has arrived.
    caf::reacts_to<settle_atom>>;

/// The batches come on the port `examples`.
using broker_handle = caf::typed_actor<
    // From the dealer.
    caf::reacts_to<input_description>,
    caf::reacts_to<pass_end_atom, std::uint64_t>,  // With the count of blocks dealt in all.
    // The learner's answers.
    caf::reacts_to<model_description>, caf::reacts_to<replica_results>,
    caf::reacts_to<shard_predictions>, caf::reacts_to<slot_range>, caf::reacts_to<settle_atom>,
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
TROUPE_MESSAGE(troupe::learn::shard_predictions);
TROUPE_MESSAGE(troupe::learn::ring_feedback);
TROUPE_MESSAGE(troupe::learn::slot_range);
