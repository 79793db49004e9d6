#pragma once

#include <cmath>

#include <fmt/format.h>

#include <troupe/records.hpp>

#include "actors/learn/model/linear_learner.hpp"
#include "base/formats/csv/text.hpp"
#include "base/formats/vw/example_batch.hpp"

namespace troupe::learn {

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
