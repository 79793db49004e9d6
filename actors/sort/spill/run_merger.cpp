#include "actors/sort/spill/run_merger.hpp"

#include <troupe/parallel.hpp>

namespace troupe::sort {

std::span<const block_place> run_merger::next_blocks() const {
  std::size_t end = next_;
  for (std::uint64_t cost = 0; end < order_.size() && cost < batch_cost_; ++end)
    cost += order_[end].in(runs_).cost;
  return std::span{order_}.subspan(next_, end - next_);
}

payloads run_merger::next_batch() {
  const std::span<const block_place> wanted = next_blocks();
  next_ += wanted.size();
  for (const block_place place : wanted)
    open_.try_emplace(place);
  const auto load = [&](std::size_t at) {
    open_.at(wanted[at]) = file_->read(wanted[at].in(runs_).where);
  };
  parallel_for(*threads_, wanted.size(), load, {.min_size = 1});
  for (const block_place place : next_blocks())
    file_->prefetch(place.in(runs_).where);

  // Nothing that is still on the disk comes before the start of the next block.
  const run_cut cut =
      is_finished() ? run_cut{.is_end = true} : run_cut::before(order_[next_], runs_);
  payloads batch;
  for (auto at = open_.begin(); at != open_.end();) {
    auto& [place, items] = *at;
    const bool is_whole = open_.contains({place.run, place.block + 1});
    const std::uint64_t count = is_whole ? items.count : cut.count_in(*data_, items, place);
    if (count == items.count) {
      batch.push_back(std::move(items));
      at = open_.erase(at);
      continue;
    }
    if (count > 0) {
      batch.push_back(data_->slice(items, 0, count));
      items = data_->slice(items, count, items.count);
    }
    ++at;
  }
  return batch;
}

}  // namespace troupe::sort
