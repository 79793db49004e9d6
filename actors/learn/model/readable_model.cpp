#include "actors/learn/model/readable_model.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <iterator>

#include <fmt/format.h>

namespace troupe::learn {

namespace {

constexpr std::size_t flush_size = 64 << 10;

/// Steps through the features of an interaction in the order in which `interactions` makes them.
class factor_positions {
 public:
  factor_positions(std::string_view term, const std::array<formats::segment, 256>& groups) {
    for (const char group : term) {
      parts_.push_back(groups[static_cast<unsigned char>(group)]);
      positions_.push_back(parts_.back().first);
    }
  }

  [[nodiscard]] std::span<const std::uint32_t> positions() const { return positions_; }

  /// Returns false after the last.
  bool advance() {
    std::size_t factor = positions_.size();
    do {
      if (factor-- == 0)
        return false;
    } while (++positions_[factor] == parts_[factor].first + parts_[factor].size);
    while (++factor < positions_.size()) {
      const bool repeated = parts_[factor].group == parts_[factor - 1].group;
      positions_[factor] = repeated ? positions_[factor - 1] : parts_[factor].first;
    }
    return true;
  }

 private:
  std::vector<formats::segment> parts_;
  std::vector<std::uint32_t> positions_;
};

}  // namespace

name_book::name_book(const model_settings& chosen)
    : stride_{std::bit_ceil(chosen.scores())},
      mask_{static_cast<std::uint32_t>((std::uint64_t{1} << chosen.bits) - 1)},
      interactions_{chosen.interactions} {}

void name_book::add(const example_batch& batch) {
  std::string_view rest{batch.names.data(), batch.names.size()};
  if (static_cast<std::size_t>(std::ranges::count(rest, '\n')) != batch.features().size)
    throw error{"the batch was parsed without the names of its features"};
  std::vector<std::string_view> names;
  for (std::size_t index = 0; index < batch.size(); ++index) {
    const example_view example = batch[index];
    names.clear();
    for (const std::uint32_t id : std::span{example.features.ids, example.features.size}) {
      names.push_back(rest.substr(0, rest.find('\n')));
      rest.remove_prefix(names.back().size() + 1);
      if (std::string* name = unnamed(id))
        *name = names.back();
    }
    add_products(example, names);
  }
}

void name_book::add_products(const example_view& example, std::span<const std::string_view> names) {
  interactions_.load(example);
  const std::vector<std::string>& terms = interactions_.resolved_terms();
  if (terms.empty())
    return;
  std::array<formats::segment, 256> groups{};
  for (const formats::segment& part : example.segments)
    groups[part.group] = part;
  auto term = terms.begin();
  factor_positions factors{*term, groups};
  interactions_.for_each_piece([&](feature_span piece) {
    for (const std::uint32_t id : std::span{piece.ids, piece.size}) {
      if (std::string* name = unnamed(id)) {
        for (const std::uint32_t position : factors.positions())
          name->append(names[position]) += '*';
        name->pop_back();
      }
      if (!factors.advance() && ++term != terms.end())
        factors = {*term, groups};
    }
  });
}

std::string* name_book::unnamed(std::uint32_t id) {
  const auto [entry, added] = names_.try_emplace((id * stride_) & mask_);
  return added ? &entry->second : nullptr;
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
