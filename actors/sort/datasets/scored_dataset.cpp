#include "actors/sort/datasets/scored_dataset.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <tuple>

#include <fmt/format.h>

#include <troupe/parallel.hpp>

#include "actors/sort/algorithm/splitters.hpp"
#include "base/core/messages.hpp"
#include "gpu/sort/key_order.hpp"

namespace troupe::sort {

namespace {

constexpr std::size_t items_per_block = std::size_t{1} << 14;
constexpr float no_label = std::numeric_limits<float>::quiet_NaN();

/// NaN is a missing score, and so comes last in both directions.
std::uint64_t ordinal_of(double score, bool descending) {
  const auto order = gpu::key_order<std::uint64_t>::of(number_type::float64, descending);
  return std::isnan(score) ? std::numeric_limits<std::uint64_t>::max()
                           : order.ordinal(std::bit_cast<std::uint64_t>(score));
}

void check_sizes(const scored_items& batch) {
  const std::size_t size = batch.scores.size();
  const auto fits = [size](const auto& column) { return column.empty() || column.size() == size; };
  if (batch.ids.size() != size || !fits(batch.labels) || !fits(batch.fields)) {
    base::fail("a batch has {} scores, but {} ids, {} labels and {} fields", size, batch.ids.size(),
               batch.labels.size(), batch.fields.size());
  }
}

}  // namespace

std::string scored_dataset::item::key() const {
  std::string bytes;
  for (const std::uint64_t each : {ordinal, id, position})
    append_ordered(bytes, each);
  return bytes;
}

bool scored_dataset::item::operator<(const item& other) const {
  return std::tie(ordinal, id, position) < std::tie(other.ordinal, other.id, other.position);
}

void scored_dataset::columns::include(const columns& more) {
  if (header.empty())
    header = more.header;
  if (!more.header.empty() && more.header != header) {
    base::refuse({}, "items with the columns {} and {} cannot go into one table",
                 base::quote(header), base::quote(more.header));
  }
  labels |= more.labels;
  fields |= more.fields;
}

void scored_dataset::add(const scored_items& batch) {
  check_sizes(batch);
  columns_.include({batch.header, !batch.labels.empty(), !batch.fields.empty()});
  seen_ += batch.scores.size();
  if (work_.k == 0U)
    return;
  for (std::size_t i = 0; i < batch.scores.size(); ++i) {
    const std::string_view fields = batch.fields.empty() ? std::string_view{} : batch.fields[i];
    if (fields.size() > std::numeric_limits<std::uint32_t>::max())
      base::refuse({}, "the fields of item {} take more than 4 GiB", batch.ids[i]);
    const item added{.ordinal = ordinal_of(batch.scores[i], work_.descending),
                     .id = batch.ids[i],
                     .position = batch.position + i,
                     .score = batch.scores[i],
                     .fields_start = fields_.size(),
                     .fields_size = static_cast<std::uint32_t>(fields.size()),
                     .label = batch.labels.empty() ? no_label : batch.labels[i]};
    if (last_winner_ && *last_winner_ < added)
      continue;
    items_.push_back(added);
    fields_ += fields;
  }
  keep_within_memory();
  if (work_.k && items_.size() > items_per_block && items_.size() / 2 > *work_.k) {
    sort();
    keep_first(*work_.k);
    last_winner_ = items_.back();
  }
}

void scored_dataset::keep_within_memory() {
  // What is here, what is sent, and what arrives.
  const std::uint64_t needed = 3 * (items_.size() * sizeof(item) + fields_.size());
  if (work_.k || needed <= work_.memory)
    return work_.require_memory(needed);
  work_.expect_spill({});
  work_.spill(*this, sort());
  merge({});
}

/// Each spilled block is saved as the items of a part would be.
void scored_dataset::save(const checkpoint_writer& out, run_store& spilled) const {
  const auto save_as = [&](const std::string& key, std::uint64_t seen, const payload& some) {
    out.save(key, columns_.header, columns_.labels, columns_.fields, seen,
             some.blocks[0].as<item>(), std::string{text_in(some.blocks[1])});
  };
  save_as(fmt::format("items/{}", work_.part), seen_, pack(0, items_.size()));
  std::size_t blocks = 0;
  for (const stored_run& run : spilled.runs()) {
    for (const stored_block& each : run)
      save_as(fmt::format("items/{}/{}", work_.part, blocks++), 0, spilled.file().read(each.where));
  }
}

void scored_dataset::load(const checkpoint_reader& in) {
  const std::vector<std::string> keys = in.keys();
  for (std::size_t key = work_.part; key < keys.size(); key += work_.parts) {
    columns saved;
    std::uint64_t seen = 0;
    shared_array<item> items;
    std::string fields;
    in.load(keys[key], saved.header, saved.labels, saved.fields, seen, items, fields);
    columns_.include(saved);
    seen_ += seen;
    for (item each : items) {
      each.ordinal = ordinal_of(each.score, work_.descending);
      each.fields_start += fields_.size();
      items_.push_back(each);
    }
    fields_ += fields;
    if (!work_.k)
      keep_within_memory();
  }
}

std::optional<buffer> scored_dataset::survey(const std::vector<buffer>& heard) {
  if (heard.empty())
    return text_buffer(
        fmt::format("{:d}{:d}{}", columns_.labels, columns_.fields, columns_.header));
  for (const buffer& each : heard) {
    const std::string_view told = text_in(each);
    columns_.include({std::string{told.substr(2)}, told[0] == '1', told[1] == '1'});
  }
  return std::nullopt;
}

std::uint64_t scored_dataset::sort() {
  const std::size_t size = items_.size();
  shared_array<std::uint64_t> ordinals{size};
  shared_array<std::uint64_t> ids{size};
  shared_array<std::int64_t> order{size};
  parallel_for(work_.threads, size, [&](std::size_t i) {
    ordinals[i] = items_[i].ordinal;
    ids[i] = items_[i].id;
  });
  work_.sort({.length = size,
              .keep = size,
              .ties = tie_break::values_ascending,
              .key_type = number_type::uint64,
              .keys = ordinals.data(),
              .value_type = number_type::uint64,
              .values = ids.data(),
              .indices = order.data()});
  std::vector<item> sorted(size);
  parallel_for(work_.threads, size,
               [&](std::size_t i) { sorted[i] = items_[static_cast<std::size_t>(order[i])]; });
  items_ = std::move(sorted);
  // Only items that share both score and id are still in the order of their arrival.
  for (auto first = items_.begin(); first != items_.end();) {
    const auto last = std::find_if(first, items_.end(), [&](const item& each) {
      return each.ordinal != first->ordinal || each.id != first->id;
    });
    std::sort(first, last);
    first = last;
  }
  return size;
}

std::string scored_dataset::key_at(std::uint64_t place) const {
  return items_[place].key();
}

std::string scored_dataset::key_in(const payload& items, std::uint64_t place) const {
  return items.blocks[0].as<item>()[place].key();
}

std::string_view scored_dataset::fields_of(const item& each) const {
  return std::string_view{fields_}.substr(each.fields_start, each.fields_size);
}

/// The blocks are the items and their fields.
payload scored_dataset::packed(std::span<const item> items, std::string_view fields) {
  auto copies = shared_array<item>::copy_of(items);
  std::string own;
  for (item& each : copies)
    own += fields.substr(std::exchange(each.fields_start, own.size()), each.fields_size);
  return {items.size(), {copies.as<std::byte>(), text_buffer(own)}};
}

payload scored_dataset::pack(std::uint64_t first, std::uint64_t last) const {
  return packed(std::span{items_}.subspan(first, last - first), fields_);
}

payload scored_dataset::slice(const payload& items, std::uint64_t first, std::uint64_t last) const {
  return packed(items.blocks[0].as<item>().slice(first, last - first), text_in(items.blocks[1]));
}

per_output<std::uint64_t> scored_dataset::measure(const payload& items) const {
  return {lines_of(items.blocks[0].as<item>(), text_in(items.blocks[1])).size()};
}

void scored_dataset::merge(payloads runs) {
  items_ = std::vector<item>{};
  fields_.clear();
  text_.reset();
  std::vector<std::ptrdiff_t> starts{0};
  for (payload& run : runs) {
    for (item each : run.blocks[0].as<item>()) {
      each.fields_start += fields_.size();
      items_.push_back(each);
    }
    fields_ += text_in(run.blocks[1]);
    starts.push_back(std::ssize(items_));
    run = {};
  }
  const auto start_of = [&](std::size_t run) {
    return items_.begin() + starts[std::min(run, runs.size())];
  };
  std::vector<item> merged;
  for (std::size_t width = 1; width < runs.size(); width *= 2) {
    merged.resize(items_.size());
    for (std::size_t run = 0; run < runs.size(); run += 2 * width) {
      std::merge(start_of(run), start_of(run + width), start_of(run + width),
                 start_of(run + 2 * width), merged.begin() + starts[run]);
    }
    items_.swap(merged);
  }
}

void scored_dataset::keep_first(std::uint64_t count) {
  merge({pack(0, std::min<std::uint64_t>(count, items_.size()))});
}

payload scored_dataset::best() {
  const std::uint64_t size = sort();
  payload found = pack(0, std::min(size, work_.k.value_or(0)));
  found.count = seen_;
  items_ = {};
  return found;
}

payload scored_dataset::better(const payload& earlier, const payload& later) {
  merge({earlier, later});
  payload found = pack(0, std::min<std::uint64_t>(items_.size(), work_.k.value_or(0)));
  items_ = {};
  return found;
}

void scored_dataset::keep(payload winners) {
  merge({std::move(winners)});
}

buffer scored_dataset::lines_of(std::span<const item> items, std::string_view fields) const {
  fmt::memory_buffer lines;
  for (const item& each : items) {
    fmt::format_to(fmt::appender{lines}, "{},{}{}{}\n", each.id, each.score,
                   columns_.fields ? "," : "", fields.substr(each.fields_start, each.fields_size));
  }
  return text_buffer({lines.data(), lines.size()});
}

std::deque<buffer>& scored_dataset::text() {
  if (text_)
    return *text_;
  std::deque<buffer> blocks((items_.size() + items_per_block - 1) / items_per_block);
  const auto format_block = [&](std::size_t block) {
    const std::size_t first = block * items_per_block;
    const std::size_t count = std::min(items_per_block, items_.size() - first);
    blocks[block] = lines_of(std::span{items_}.subspan(first, count), fields_);
  };
  parallel_for(work_.threads, blocks.size(), format_block, {.min_size = 1});
  if (std::exchange(owes_header_, false) && work_.part == 0 && !columns_.header.empty())
    blocks.push_front(text_buffer(columns_.header + '\n'));
  return text_.emplace(std::move(blocks));
}

per_output<std::uint64_t> scored_dataset::output_size() {
  per_output<std::uint64_t> size;
  for (const buffer& block : text())
    size.values += block.size();
  return size;
}

std::optional<per_output<buffer>> scored_dataset::next_output() {
  if (text().empty())
    return std::nullopt;
  per_output<buffer> piece{std::move(text().front())};
  text().pop_front();
  return piece;
}

scored_items scored_dataset::batch_at(std::uint64_t first, std::uint64_t most) const {
  scored_items batch{.header = columns_.header};
  for (const item& each : std::span{items_}.subspan(first, std::min(most, items_.size() - first))) {
    batch.scores.push_back(each.score);
    batch.ids.push_back(each.id);
    if (columns_.labels)
      batch.labels.push_back(each.label);
    if (columns_.fields)
      batch.fields.emplace_back(fields_of(each));
  }
  return batch;
}

value::list scored_dataset::as_report() const {
  value::list all;
  for (const item& each : items_) {
    value::table entry{{"id", each.id}, {"score", each.score}};
    if (columns_.fields)
      entry.emplace("fields", std::string{fields_of(each)});
    all.emplace_back(std::move(entry));
  }
  return all;
}

}  // namespace troupe::sort
