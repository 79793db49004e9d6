#pragma once

// Where a sample sort cuts the sorted parts.

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "actors/sort/algorithm/dataset.hpp"

namespace troupe::sort {

/// An item of a sorted part. Parts follow one another and are sorted stably, so samples compare as
/// (key, index in the input) would. No two are equal, however many keys are.
struct sample {
  std::string key;
  std::uint64_t part = 0;
  std::uint64_t place = 0;
  std::uint64_t weight = 0;  ///< The items from this one up to the part's next sample.

  std::strong_ordering operator<=>(const sample&) const = default;

  void serialize(auto& archive) { archive(key, part, place, weight); }
};

/// Appends a number to a key, so that the bytes compare as the numbers do.
void append_ordered(std::string& key, std::uint64_t number);

/// Evenly spaced items of a sorted part of `size` items.
std::vector<sample> take_samples(const dataset& data, std::uint64_t size, const assignment& work);

/// From every part's samples, the first item of each part but the first. Parts beyond the result
/// get nothing. No part gets more than 1.04 times the mean, plus one item.
std::vector<sample> choose_splitters(const std::vector<std::vector<sample>>& by_part);

/// Cuts a sorted part at the splitters, into one payload for each part.
std::vector<payload> cut(dataset& data, std::uint64_t size, const std::vector<sample>& splitters,
                         const assignment& work);

}  // namespace troupe::sort
