#include "actors/sort/spill/run_store.hpp"

#include <troupe/parallel.hpp>

namespace troupe::sort {

namespace {

constexpr std::uint64_t smallest_block = std::uint64_t{64} << 10;
constexpr std::uint64_t largest_block = std::uint64_t{1} << 20;

/// Batches of this cost are worth the whole pool, and stay in the caches.
constexpr std::uint64_t usual_batch = std::uint64_t{16} << 20;

std::uint64_t cost_of(const dataset& data, const payload& items) {
  std::uint64_t cost = items.count * data.item_overhead();
  for (const buffer& block : items.blocks)
    cost += block.size();
  return cost;
}

}  // namespace

run_store::run_store(const assignment& work) : work_{work} {
  if (work.parameters.has("temp_dir"))
    file();
}

spill_file& run_store::file() {
  return file_ ? *file_ : file_.emplace(work_.temp_folder);
}

void run_store::expect(const spill_estimate& need) {
  is_in_use_ = true;
  // A part keeps its own runs until it has received the others'.
  file().expect(need.least_disk, need.likely_disk * (work_.parts > 1 ? 2 : 1));
}

std::uint64_t run_store::block_cost() const {
  return std::clamp(work_.spill_memory / 1024, smallest_block, largest_block);
}

stored_block run_store::write(const dataset& data, const payload& items) {
  return {data.key_in(items, 0), file().write(items), cost_of(data, items)};
}

/// Long items may lie side by side in the sorted order.
void run_store::write_in_halves(const dataset& data, const payload& items, stored_run& to) {
  if (items.count == 1 || cost_of(data, items) <= 2 * block_cost())
    return to.push_back(write(data, items));
  write_in_halves(data, data.slice(items, 0, items.count / 2), to);
  write_in_halves(data, data.slice(items, items.count / 2, items.count), to);
}

void run_store::extend(stored_run& run, const dataset& data, std::uint64_t count) {
  constexpr std::uint64_t probes = 64;
  constexpr std::uint64_t per_probe = 8;
  file();
  std::uint64_t probed = 0;
  std::uint64_t cost = 1;
  for (std::uint64_t at = 0; at < count; at += std::max(count / probes, per_probe)) {
    const payload some = data.pack(at, std::min(at + per_probe, count));
    probed += some.count;
    cost += cost_of(data, some);
  }
  const std::uint64_t per_block = 1 + block_cost() * probed / cost;
  std::vector<stored_run> pieces((count + per_block - 1) / per_block);
  // While one thread writes, the others pack.
  const auto write_piece = [&](std::size_t piece) {
    const std::uint64_t first = piece * per_block;
    if (!work_.cancelled)
      write_in_halves(data, data.pack(first, std::min(first + per_block, count)), pieces[piece]);
  };
  parallel_for(work_.threads, pieces.size(), write_piece, {.min_size = 1});
  for (stored_run& piece : pieces)
    std::ranges::move(piece, std::back_inserter(run));
}

void run_store::add_run(const dataset& data, std::uint64_t count) {
  is_in_use_ = true;
  if (count > 0)
    extend(runs_.emplace_back(), data, count);
  items_ += count;
}

void run_store::receive(const dataset& data, const std::vector<parcel>& blocks) {
  for (const parcel& each : blocks) {
    received_[{each.from, each.label}].push_back(write(data, each.items));
    received_items_ += each.items.count;
    const per_output<std::uint64_t> size = data.measure(each.items);
    received_size_.values += size.values;
    received_size_.indices += size.indices;
  }
}

per_output<std::uint64_t> run_store::adopt_received() {
  discard(runs_);
  runs_.clear();
  for (auto& [origin, run] : std::exchange(received_, {}))
    runs_.push_back(std::move(run));
  items_ = received_items_;
  return received_size_;
}

void run_store::discard(std::span<const stored_run> runs) {
  std::map<std::uint64_t, std::uint64_t> sizes;
  for (const stored_run& run : runs) {
    for (const stored_block& each : run)
      sizes[each.where.offset] = each.where.size;
  }
  for (auto at = sizes.begin(); at != sizes.end();) {
    spill_file::extent joined{at->first, 0};
    for (; at != sizes.end() && at->first == joined.offset + joined.size; ++at)
      joined.size += at->second;
    file().discard(joined);
  }
}

run_merger run_store::merger_of(const dataset& data, std::span<const stored_run> runs) {
  const std::uint64_t wanted = std::max(usual_batch, 3 * runs.size() * block_cost());
  return {work_.threads, file(), data, runs, std::min(wanted, work_.spill_memory / 6)};
}

void run_store::merge_into_one(dataset& data, std::size_t first, std::size_t count) {
  const std::span<const stored_run> group = std::span{runs_}.subspan(first, count);
  stored_run merged;
  for (run_merger from = merger_of(data, group); !from.is_finished() && !work_.cancelled;) {
    work_.progress("merging some runs", from.done());
    const payloads batch = from.next_batch();
    data.merge(batch);
    data.finish_merge();
    extend(merged, data, items_in(batch));
  }
  discard(group);
  const auto start = runs_.begin() + static_cast<std::ptrdiff_t>(first);
  *start = std::move(merged);
  runs_.erase(start + 1, start + static_cast<std::ptrdiff_t>(count));
}

run_merger run_store::merger(dataset& data) {
  // A merge holds an open block of each run.
  const std::size_t fan_in = std::max<std::uint64_t>(2, work_.spill_memory / 16 / block_cost());
  for (std::size_t first = 0; runs_.size() > fan_in; ++first) {
    first = first + 1 < runs_.size() ? first : 0;
    merge_into_one(data, first,
                   std::min({fan_in, runs_.size() - fan_in + 1, runs_.size() - first}));
  }
  return merger_of(data, runs_);
}

}  // namespace troupe::sort
