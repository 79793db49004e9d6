#pragma once

#include <sstream>
#include <string>

#include "base/formats/vw/example_batch.hpp"

namespace troupe::test {

/// All that a learner sees of a batch, as text that a failed comparison can show.
inline std::string contents(const formats::example_batch& batch) {
  std::ostringstream text;
  text.precision(9);
  for (std::size_t index = 0; index < batch.size(); ++index) {
    const formats::example_view example = batch[index];
    text << example.header.label << ' ' << example.header.importance << " '" << example.tag;
    for (const formats::segment& part : example.segments)
      text << " |" << part.group << '@' << part.first << '+' << part.size;
    for (std::size_t i = 0; i < example.features.size; ++i)
      text << ' ' << example.features.ids[i] << ':' << example.features.values[i];
    text << (batch.held_out(index) ? " held out\n" : "\n");
  }
  return text.str();
}

}  // namespace troupe::test
