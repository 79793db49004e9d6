#pragma once

// The messages between a broker and the instances of its learner, in the order of a run.
//
// A model has *parts*: its shards, its replicas, or just itself. Part p lives on instance
// p % instances, so the parts do not depend on the number of ranks.

#include <cstdint>
#include <string>

#include "actors/learn/model/linear_learner.hpp"
#include "actors/learn/model/model_file.hpp"
#include "actors/learn/actors/reader_protocol.hpp"
#include "actors/learn/training/ring_messages.hpp"

namespace troupe::learn {

/// What the broker calls and the learner serves.
inline constexpr const char* learner_protocol = "learn.model";

/// Broker to the first instance, and then to the others that have parts, with whether it writes raw
/// predictions. Each sets up its parts and answers with a `model_description`.
using describe_atom = caf::atom_constant<caf::atom("describe")>;

/// Where the user wants the model. A path is empty if that form is not wanted.
struct model_paths {
  std::string binary;
  std::string readable;
  std::string named;

  [[nodiscard]] bool any() const { return !(binary.empty() && readable.empty() && named.empty()); }

  void serialize(auto& archive) {
    archive(binary, readable, named);
  }
};

struct model_description {
  setting_list chosen;
  setting_list saved_state;  ///< Empty for a new model.
  bool training = false;
  std::uint32_t parts = 1;
  model_paths paths;
  formats::table_expectations tables;

  void serialize(auto& archive) {
    archive(chosen, saved_state, training, parts, paths, tables);
  }
};

// Shards get every `example_batch`, and trade `shard_predictions` for `ring_feedback`. A replica
// gets its number and its share of a batch, and answers with this.
struct replica_results {
  std::uint32_t replica = 0;
  std::uint64_t block = 0;
  batch_results results;

  void serialize(auto& archive) {
    archive(replica, block, results);
  }
};

/// Broker to instance, with the factor for the rate, once a pass is scored. Replicas are merged.
/// Each part then answers with this atom and its share of the model's saved state.
using end_pass_atom = caf::atom_constant<caf::atom("end_pass")>;

/// Broker to instance and back, before a checkpoint. It shows that all feedback has arrived.
using settle_atom = caf::atom_constant<caf::atom("settle")>;

/// Broker to instance, with a part and a slot of that part. The answer is a `slot_range`.
using slots_atom = caf::atom_constant<caf::atom("slots")>;

struct slot_range {
  shared_array<stored_slot> used;
  std::uint64_t end = 0;  ///< The first slot that it does not cover.

  void serialize(auto& archive) {
    archive(used, end);
  }
};

}  // namespace troupe::learn

TROUPE_MESSAGE(troupe::learn::setting_list);
TROUPE_MESSAGE(troupe::learn::model_description);
TROUPE_MESSAGE(troupe::learn::replica_results);
TROUPE_MESSAGE(troupe::learn::shard_predictions);
TROUPE_MESSAGE(troupe::learn::ring_feedback);
TROUPE_MESSAGE(troupe::learn::slot_range);
