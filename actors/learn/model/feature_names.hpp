#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <vector>

#include "actors/learn/model/interactions.hpp"

namespace troupe::learn {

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

/// Calls `visit(index, names)` for the examples of a batch that was parsed with
/// `keep_names`, with the names of the example's own features.
void for_each_named_example(const example_batch& batch, const auto& visit) {
  std::string_view rest{batch.names.data(), batch.names.size()};
  if (static_cast<std::size_t>(std::ranges::count(rest, '\n')) != batch.features().size)
    throw error{"the batch was parsed without the names of its features"};
  std::vector<std::string_view> names;
  for (std::size_t index = 0; index < batch.size(); ++index) {
    names.resize(batch[index].features.size);
    for (std::string_view& name : names) {
      name = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(name.size() + 1);
    }
    visit(index, std::span<const std::string_view>{names});
  }
}

/// Calls `visit(id, value, spell)` for an example's features and then its products. `spell()` gives
/// the name as Vowpal Wabbit does.
void for_each_named_feature(const example_view& example, std::span<const std::string_view> names,
                            interactions& products, const auto& visit) {
  for (std::size_t i = 0; i < names.size(); ++i)
    visit(example.features.ids[i], example.features.values[i],
          [&] { return std::string{names[i]}; });
  products.load(example);
  const std::vector<std::string>& terms = products.resolved_terms();
  if (terms.empty())
    return;
  std::array<formats::segment, 256> groups{};
  for (const formats::segment& part : example.segments)
    groups[part.group] = part;
  auto term = terms.begin();
  factor_positions factors{*term, groups};
  const auto spell = [&] {
    std::string name;
    for (const std::uint32_t position : factors.positions())
      name.append(names[position]) += '*';
    name.pop_back();
    return name;
  };
  products.for_each_piece([&](feature_span piece) {
    for (std::size_t i = 0; i < piece.size; ++i) {
      visit(piece.ids[i], piece.values[i], spell);
      if (!factors.advance() && ++term != terms.end())
        factors = {*term, groups};
    }
  });
}

}  // namespace troupe::learn
