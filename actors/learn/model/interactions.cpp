#include "actors/learn/model/interactions.hpp"

#include <algorithm>
#include <cstring>
#include <set>

#include <troupe/error.hpp>

#include "base/core/messages.hpp"
#include "base/formats/vw/line_parser.hpp"

namespace troupe::learn {

namespace {

constexpr std::uint32_t fnv_prime = 16777619;

/// Above what `--cubic :::` gives on all possible namespaces.
constexpr std::size_t most_terms = std::size_t{1} << 22;

using floats [[gnu::vector_size(16)]] = float;
using words [[gnu::vector_size(16)]] = std::uint32_t;

std::size_t index_of(char group) {
  return static_cast<unsigned char>(group);
}

/// Appends `term` with its wildcards replaced by each combination of `groups`, in their order.
void fill_wildcards(std::string term, std::string_view groups, std::vector<std::string>& out) {
  const std::size_t at = term.find(formats::any_group);
  if (at == std::string::npos) {
    if (out.size() == most_terms) {
      base::refuse({},
                   "the wildcards in 'interactions' stand for more than {} combinations of one "
                   "example's namespaces",
                   most_terms);
    }
    out.push_back(std::move(term));
    return;
  }
  for (; !groups.empty(); groups.remove_prefix(1)) {
    term[at] = groups.front();
    fill_wildcards(term, groups, out);
  }
}

std::string sorted(std::string term) {
  std::ranges::sort(term, {}, index_of);
  return term;
}

/// Keeps the first of the terms that are equal up to order.
std::vector<std::string> without_permutations(std::vector<std::string> terms) {
  std::set<std::string> seen;
  std::erase_if(terms, [&](const std::string& term) { return !seen.insert(sorted(term)).second; });
  return terms;
}

/// The order of a term's groups decides its ids. Vowpal Wabbit sorts a term with several wildcards
/// as it is written, then fills two upwards and more downwards.
std::vector<std::string> without_wildcards(const std::string& term, std::string groups) {
  const auto wildcards = std::ranges::count(term, formats::any_group);
  if (wildcards >= 3)
    std::ranges::reverse(groups);
  std::vector<std::string> filled;
  fill_wildcards(wildcards >= 2 ? sorted(term) : term, groups, filled);
  return filled;
}

}  // namespace

interactions::interactions(std::vector<std::string> terms, std::size_t capacity)
    : terms_{without_permutations(std::move(terms))},
      capacity_{terms_.empty() ? 0 : capacity},
      ids_(capacity_ + lookahead),
      values_(capacity_) {}

void interactions::load(const example_view& example) {
  if (terms_.empty())
    return;
  if (cancelled_ != nullptr && cancelled_->load(std::memory_order_relaxed))
    throw error{"the job was cancelled"};
  std::bitset<256> present;
  for (const formats::segment& part : example.segments) {
    present[part.group] = true;
    groups_[part.group] = {example.features.ids + part.first, example.features.values + part.first,
                           part.size};
  }
  if (present != present_) {
    present_ = present;
    resolve_terms();
  }
  complete_ = false;
}

void interactions::resolve_terms() {
  std::string groups;
  for (std::size_t group = 0; group < present_.size(); ++group) {
    if (present_[group])
      groups += static_cast<char>(group);
  }
  resolved_.clear();
  for (const std::string& written : terms_) {
    for (const std::string& term : without_wildcards(written, groups)) {
      if (term.find_first_not_of(groups) == std::string::npos)
        resolved_.push_back(term);
    }
  }
  // Vowpal Wabbit's order, which shows in the results where features share a slot.
  std::ranges::sort(resolved_, {}, [](const auto& term) { return std::pair{term.size(), term}; });
  resolved_ = without_permutations(std::move(resolved_));
  for (std::string& term : resolved_) {
    if (std::string in_order = sorted(term); std::ranges::adjacent_find(in_order) != in_order.end())
      term = std::move(in_order);
  }
}

/// A group that a term names k times in a row gives each choice of k of its features once.
std::uint64_t interactions::products() const {
  std::uint64_t total = 0;
  for (const std::string& term : resolved_) {
    std::uint64_t count = 1;
    for (std::size_t at = 0, repeats = 0; at < term.size(); ++at) {
      repeats = at > 0 && term[at] == term[at - 1] ? repeats + 1 : 0;
      count *= groups_[index_of(term[at])].size + repeats;
      if (repeats > 0)
        count /= repeats + 1;
    }
    total += count;
  }
  return total;
}

std::span<const std::uint32_t> interactions::prepare() {
  if (terms_.empty() || products() > capacity_)
    return {};
  expand({});
  return {ids_.data(), size_};
}

void interactions::expand(const visitor& overflow) {
  size_ = 0;
  complete_ = true;
  for (const std::string& term : resolved_)
    add_products(term, 0, 1, 0, overflow);
}

void interactions::add_products(std::string_view term, std::uint32_t id, float value,
                                std::size_t first, const visitor& overflow) {
  const feature_span own = groups_[index_of(term[0])];
  const feature_span next = groups_[index_of(term[1])];
  for (std::size_t i = first; i < own.size; ++i) {
    const std::uint32_t longer_id = (id ^ own.ids[i]) * fnv_prime;
    const float longer_value = value * own.values[i];
    const std::size_t next_first = term[0] == term[1] ? i : 0;
    if (term.size() == 2)
      add_row(longer_id, longer_value, next, next_first, overflow);
    else
      add_products(term.substr(1), longer_id, longer_value, next_first, overflow);
  }
}

void interactions::add_row(std::uint32_t id, float value, feature_span others, std::size_t first,
                           const visitor& overflow) {
  while (first < others.size) {
    if (size_ == capacity_) {
      overflow(piece());
      size_ = 0;
      complete_ = false;
    }
    const std::size_t count = std::min(others.size - first, capacity_ - size_);
    const std::uint32_t* const from_ids = others.ids + first;
    const float* const from_values = others.values + first;
    std::uint32_t* const to_ids = ids_.data() + size_;
    float* const to_values = values_.data() + size_;
    std::size_t k = 0;
    for (; k + 4 <= count; k += 4) {
      words four_ids;
      floats four_values;
      std::memcpy(&four_ids, from_ids + k, sizeof four_ids);
      std::memcpy(&four_values, from_values + k, sizeof four_values);
      four_ids ^= id;
      four_values *= value;
      std::memcpy(to_ids + k, &four_ids, sizeof four_ids);
      std::memcpy(to_values + k, &four_values, sizeof four_values);
    }
    for (; k < count; ++k) {
      to_ids[k] = from_ids[k] ^ id;
      to_values[k] = from_values[k] * value;
    }
    first += count;
    size_ += count;
  }
}

}  // namespace troupe::learn
