#include "actors/sort/spill/run_sender.hpp"

namespace troupe::sort {

void run_sender::list_blocks(std::size_t to) {
  const std::vector<stored_run>& runs = store_.runs();
  for (std::size_t run = 0; run < runs.size(); ++run) {
    const auto starting_before = [&](const run_cut& cut) {
      return count_leading(runs[run].size(), [&](std::size_t block) {
        return cut.follows(runs[run][block].key, {run, block});
      });
    };
    const std::size_t first = std::max<std::size_t>(starting_before(cuts_[to]), 1) - 1;
    for (std::size_t block = first, end = starting_before(cuts_[to + 1]); block < end; ++block)
      unsent_.push_back({run, block});
  }
  listed_ = unsent_.size();
}

std::optional<delivery> run_sender::next() {
  const std::size_t parts = cuts_.size() - 1;
  if (served_ == parts)
    return std::nullopt;
  delivery next{.to = (work_.part + 1 + served_) % parts};
  if (unsent_.empty())
    list_blocks(next.to);
  // A part may have a delivery from every other waiting.
  const std::uint64_t most = std::min(work_.spill_memory / 8 / parts, std::uint64_t{4} << 20);
  for (std::uint64_t size = 0; !unsent_.empty() && size <= most; unsent_.pop_front()) {
    const block_place place = unsent_.front();
    const spill_file::extent where = place.in(store_.runs()).where;
    const payload items = store_.file().read(where);
    const std::uint64_t first = cuts_[next.to].count_in(data_, items, place);
    const std::uint64_t last = cuts_[next.to + 1].count_in(data_, items, place);
    if (first < last) {
      next.blocks.push_back({static_cast<std::uint32_t>(work_.part),
                             static_cast<std::uint32_t>(place.run),
                             data_.slice(items, first, last)});
    }
    size += where.size;
  }
  work_.progress("exchanging",
                 (static_cast<double>(served_) + share_of(listed_ - unsent_.size(), listed_)) /
                     static_cast<double>(parts));
  next.is_last = unsent_.empty();
  served_ += next.is_last ? 1 : 0;
  return next;
}

}  // namespace troupe::sort
