#include "actors/sort/algorithm/sample_sort.hpp"

#include <algorithm>
#include <functional>

namespace troupe::sort {

payloads census::add(const payloads& left, const payloads& right) {
  const auto one = from_payload<census>(left.at(0));
  const auto other = from_payload<census>(right.at(0));
  return {as_payload(census{one.items + other.items, one.blocks + other.blocks,
                            std::max(one.holders, other.holders)})};
}

void sample_sort::sort() {
  in_memory_ = data_.sort();
  if (store_.is_in_use())
    spill_rest();
}

void sample_sort::spill_rest() {
  store_.add_run(data_, std::exchange(in_memory_, 0));
  data_.merge({});
}

payloads sample_sort::own_census() const {
  census own{.items = items(), .holders = items() > 0 ? work_.part + 1 : 0};
  for (const stored_run& run : store_.runs())
    own.blocks += run.size();
  return {as_payload(own)};
}

void sample_sort::begin_search(const census& all, std::size_t team) {
  work_.progress("exchanging", std::nullopt);
  const bool spills = all.blocks > 0;
  blocks_ = blocks_in_order(store_.runs());
  const auto key_at = [this, spills](std::uint64_t place) {
    return spills ? blocks_[place].in(store_.runs()).key : data_.key_at(place);
  };
  search_ = std::make_unique<splitter_search>(key_at, spills ? blocks_.size() : in_memory_,
                                              spills ? all.blocks : all.items, work_.part, team);
}

payloads sample_sort::draw_probes() {
  const std::vector<sample> drawn = search_->draw_probes();
  return drawn.empty() ? payloads{} : payloads{as_payload(drawn)};
}

payloads sample_sort::count_before(const payloads& probes) {
  std::vector<sample> all;
  for (const payload& each : probes)
    std::ranges::move(from_payload<std::vector<sample>>(each), std::back_inserter(all));
  return {as_payload(search_->count_before(std::move(all)))};
}

payloads sample_sort::add_counts(const payloads& left, const payloads& right) {
  auto sums = from_payload<std::vector<std::uint64_t>>(left.at(0));
  std::ranges::transform(sums, from_payload<std::vector<std::uint64_t>>(right.at(0)), sums.begin(),
                         std::plus{});
  return {as_payload(sums)};
}

void sample_sort::narrow(const payloads& ranks) {
  search_->narrow(from_payload<std::vector<std::uint64_t>>(ranks.at(0)));
}

std::vector<parcel> sample_sort::cut() const {
  const std::vector<splitter_search::border> borders = search_->borders();
  std::vector<parcel> runs;
  for (std::uint32_t to = 0; to + 1 < borders.size(); ++to) {
    if (const auto [first, last] = std::pair{borders[to].place, borders[to + 1].place};
        first < last)
      runs.push_back({static_cast<std::uint32_t>(work_.part), to, data_.pack(first, last)});
  }
  return runs;
}

void sample_sort::merge(std::vector<parcel> runs) {
  std::ranges::sort(runs, {}, &parcel::from);
  payloads in_order;
  for (parcel& each : runs)
    in_order.push_back(std::move(each.items));
  in_memory_ = items_in(in_order);
  data_.merge(std::move(in_order));
}

run_cut sample_sort::cut_at(const splitter_search::border& border, std::uint64_t total) const {
  if (border.rank == 0 || border.rank == total)
    return {.is_end = border.rank > 0};
  const sample& first = border.item;
  if (first.part == work_.part)
    return run_cut::before(blocks_[first.place], store_.runs());
  return {first.key, {first.part < work_.part ? 0 : SIZE_MAX}};
}

std::optional<delivery> sample_sort::next_delivery() {
  if (!sender_) {
    const std::vector<splitter_search::border> borders = search_->borders();
    std::vector<run_cut> cuts(borders.size());
    std::ranges::transform(borders, cuts.begin(),
                           [&](const auto& each) { return cut_at(each, borders.back().rank); });
    sender_.emplace(work_, store_, data_, std::move(cuts));
  }
  return sender_->next();
}

bool sample_sort::merge_next_batch() {
  if (store_.runs().empty())
    return false;
  if (!merger_)
    merger_ = store_.merger(data_);
  if (merger_->is_finished() || work_.cancelled) {
    merger_.reset();
    data_.merge({});
    return false;
  }
  work_.progress("merging", merger_->done());
  // The last batch goes first, so that two are never in memory.
  data_.merge({});
  data_.merge(merger_->next_batch());
  return true;
}

}  // namespace troupe::sort
