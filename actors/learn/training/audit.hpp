#pragma once

#include "actors/learn/model/linear_learner.hpp"

namespace troupe::learn {

/// Like `linear_learner::process`, and words each prediction with the weights behind it, as Vowpal
/// Wabbit's `--audit` does. The batch must have been parsed with `keep_names`.
batch_results process_with_audit(linear_learner& learner, const example_batch& batch, bool train,
                                 bool wants_raw);

}  // namespace troupe::learn
