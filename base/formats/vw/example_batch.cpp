#include "base/formats/vw/example_batch.hpp"

#include <algorithm>

namespace troupe::formats {

example_batch example_batch::select(
    std::span<const std::pair<std::size_t, std::size_t>> first_and_count) const {
  example_batch chosen;
  chosen.block = block;
  std::size_t tag_bytes = 0;
  for (const auto& [first, count] : first_and_count) {
    const example_record from = record_before(first);
    const example_record to = record_before(first + count);
    chosen.examples_ += static_cast<std::uint32_t>(count);
    chosen.segments_ += to.segments_end - from.segments_end;
    chosen.features_ += to.features_end - from.features_end;
    tag_bytes += to.tag_end - from.tag_end;
  }
  chosen.packed_ = buffer{chosen.tags_at() + tag_bytes};
  if (!holdout.empty())
    chosen.holdout = shared_array<std::uint8_t>{chosen.examples_};

  std::size_t done = 0;
  for (const auto& [first, count] : first_and_count) {
    const example_record from = record_before(first);
    const example_record to = record_before(first + count);
    const example_record filled = chosen.record_before(done);
    std::copy(at<segment>(segments_at()) + from.segments_end,
              at<segment>(segments_at()) + to.segments_end,
              chosen.writable_at<segment>(chosen.segments_at()) + filled.segments_end);
    std::copy(features().ids + from.features_end, features().ids + to.features_end,
              chosen.writable_at<std::uint32_t>(chosen.ids_at()) + filled.features_end);
    std::copy(features().values + from.features_end, features().values + to.features_end,
              chosen.writable_at<float>(chosen.values_at()) + filled.features_end);
    std::copy(at<char>(tags_at()) + from.tag_end, at<char>(tags_at()) + to.tag_end,
              chosen.writable_at<char>(chosen.tags_at()) + filled.tag_end);
    if (!holdout.empty())
      std::copy_n(holdout.data() + first, count, chosen.holdout.data() + done);
    for (example_record record : std::span{at<example_record>(0) + first, count}) {
      record.features_end += filled.features_end - from.features_end;
      record.segments_end += filled.segments_end - from.segments_end;
      record.tag_end += filled.tag_end - from.tag_end;
      chosen.writable_at<example_record>(0)[done++] = record;
    }
  }
  return chosen;
}

example_batch example_batch::without_features() const {
  example_batch bare{
      {at<example_record>(0), size()}, {}, {}, {at<char>(tags_at()), packed_.size() - tags_at()}};
  for (example_record& record : std::span{bare.writable_at<example_record>(0), size()})
    record.features_end = record.segments_end = 0;
  bare.block = block;
  bare.notes = notes;
  bare.holdout = holdout;
  bare.expanded = expanded;
  return bare;
}

}  // namespace troupe::formats
