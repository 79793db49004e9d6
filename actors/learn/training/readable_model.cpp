#include "actors/learn/training/readable_model.hpp"

#include <algorithm>
#include <bit>
#include <iterator>

#include <fmt/format.h>

#include "actors/learn/model/feature_names.hpp"

namespace troupe::learn {

namespace {

constexpr std::size_t flush_size = 64 << 10;

}  // namespace

name_book::name_book(const model_settings& chosen)
    : stride_{std::bit_ceil(chosen.scores())},
      mask_{static_cast<std::uint32_t>((std::uint64_t{1} << chosen.bits) - 1)},
      interactions_{chosen.interactions} {}

void name_book::add(const example_batch& batch) {
  const auto name_slot = [this](std::uint32_t id, float /*value*/, const auto& spell) {
    if (const auto [entry, added] = names_.try_emplace((id * stride_) & mask_); added)
      entry->second = spell();
  };
  for_each_named_example(batch, [&](std::size_t index, std::span<const std::string_view> names) {
    for_each_named_feature(batch[index], names, interactions_, name_slot);
  });
}

std::string name_book::name_of(std::uint32_t slot) const {
  const std::uint32_t offset = slot % stride_;
  const auto entry = names_.find(slot - offset);
  if (entry == names_.end())
    return {};
  return offset == 0 ? entry->second : fmt::format("{}[{}]", entry->second, offset);
}

readable_writer::readable_writer(byte_sink write, const setting_list& chosen,
                                 const name_book* names)
    : write_{std::move(write)}, names_{names} {
  for (const auto& [name, text] : chosen)
    pending_ += fmt::format("{}={}\n", name, text);
  // Scripts that read Vowpal Wabbit's files look for this line before the weights.
  pending_ += ":0\n";
}

void readable_writer::add(std::span<const stored_slot> slots) {
  for (const stored_slot& slot : slots) {
    if (slot.weight == 0)
      continue;
    if (const std::string name = names_ != nullptr ? names_->name_of(slot.index) : "";
        !name.empty())
      pending_.append(name) += ':';
    fmt::format_to(std::back_inserter(pending_), "{}:{:g}\n", slot.index, slot.weight);
    if (pending_.size() >= flush_size)
      flush();
  }
}

void readable_writer::finish() {
  flush();
}

void readable_writer::flush() {
  write_(pending_);
  pending_.clear();
}

}  // namespace troupe::learn
