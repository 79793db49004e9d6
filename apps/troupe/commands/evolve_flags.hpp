#pragma once

#include <vector>

#include "apps/troupe/commands/commands.hpp"

namespace troupe::apps {

/// The flags of `troupe evolve` that are not simply a parameter of the kind.
std::vector<flag> evolve_flags();

/// The actor `evolve` with what those flags set, and for `--command` an actor `trials` on each
/// rank. Throws `input_error`.
job evolve_job(const arguments& given);

}  // namespace troupe::apps
