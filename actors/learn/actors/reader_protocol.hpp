#pragma once

// The messages between a broker and its readers, in the order of a run. The first reader is the
// dealer. Block numbers run on through all files and passes, and every pass gives the same batches.

#include <cstdint>
#include <string>

#include <troupe/kind.hpp>
#include <troupe/message.hpp>

#include "base/formats/vw/example_batch.hpp"
#include "base/formats/vw/input_position.hpp"
#include "base/formats/vw/table_binder.hpp"
#include "actors/learn/model/settings.hpp"

namespace troupe::learn {

inline port examples_port() {
  port examples =
      port_of<formats::example_batch>("examples", "examples", "Hashed examples, in numbered batches");
  examples.needs_reader = true;
  return examples;
}

/// Broker to dealer, which answers with an `input_description`.
struct reading_order {
  setting_list chosen;
  formats::table_expectations tables;
  bool several_passes = false;
  bool keep_names = false;
  formats::input_position start;  ///< Where a resumed job's first pass goes on.

  void serialize(auto& archive) {
    archive(chosen, tables, several_passes, keep_names, start);
  }
};

struct input_description {
  std::string name;  ///< What a heading calls all the files together.

  void serialize(auto& archive) {
    archive(name);
  }
};

/// Broker to dealer, with a count: that many blocks may have been dealt in all. Dealing starts with
/// the first of these.
using allow_atom = caf::atom_constant<caf::atom("allow")>;

/// Dealer to broker, with the count of blocks dealt in all. The dealer then waits for `rewind_atom`
/// or `finish_atom`. Each file gives at least one block, even if it is empty.
using pass_end_atom = caf::atom_constant<caf::atom("pass_end")>;

/// Broker to dealer: deal another pass.
using rewind_atom = caf::atom_constant<caf::atom("rewind")>;

/// Broker to dealer: no more passes are needed.
using finish_atom = caf::atom_constant<caf::atom("finish")>;

}  // namespace troupe::learn

TROUPE_MESSAGE(troupe::formats::example_batch);
TROUPE_MESSAGE(troupe::learn::reading_order);
TROUPE_MESSAGE(troupe::learn::input_description);
