#include "base/formats/vw/ngrams.hpp"

#include <charconv>
#include <map>

#include <troupe/error.hpp>

#include "base/core/messages.hpp"

namespace troupe::formats {

namespace {

std::array<unsigned, 256> counts_by_group(std::string_view flag,
                                          const std::vector<std::string>& entries) {
  std::array<unsigned, 256> counts{};
  for (const std::string& entry : entries) {
    const bool all = entry.empty() || (entry.front() >= '0' && entry.front() <= '9');
    const char* const end = entry.data() + entry.size();
    unsigned count = 0;
    const auto [stop, problem] = std::from_chars(entry.data() + (all ? 0 : 1), end, count);
    if (problem != std::errc{} || stop != end) {
      base::refuse({}, "{} {} is not a count, or a namespace's letter and a count", flag,
                   base::quote(entry));
    }
    if (all)
      counts.fill(count);
    else
      counts[static_cast<unsigned char>(entry.front())] = count;
  }
  return counts;
}

/// Shapes of one length are those of the length before, each with every step that is still allowed.
std::vector<ngram_plan::shape> list_shapes(unsigned longest, unsigned skips) {
  std::vector<ngram_plan::shape> shapes{{}};
  for (std::size_t next = 0; next < shapes.size() && shapes[next].size() + 1 < longest; ++next) {
    const ngram_plan::shape stem = shapes[next];
    const std::uint64_t farthest = stem.size() + 1 + skips;
    for (std::uint32_t to = stem.empty() ? 1 : stem.back() + 1; to <= farthest; ++to) {
      if (shapes.size() > ngram_plan::most_shapes) {
        base::refuse({},
                     "--ngram {} with --skips {} would add more than {} features for each one in "
                     "the data; lower either",
                     longest, skips, ngram_plan::most_shapes);
      }
      shapes.emplace_back(stem).push_back(to);
    }
  }
  shapes.erase(shapes.begin());
  return shapes;
}

}  // namespace

ngram_plan::ngram_plan(const std::vector<std::string>& ngram,
                       const std::vector<std::string>& skips) {
  const auto longest = counts_by_group("--ngram", ngram);
  const auto skipped = counts_by_group("--skips", skips);
  std::map<std::pair<unsigned, unsigned>, std::size_t> known;
  for (std::size_t group = 0; group < list_of_.size(); ++group) {
    const auto [entry, added] = known.try_emplace({longest[group], skipped[group]}, lists_.size());
    if (added)
      lists_.push_back(list_shapes(longest[group], skipped[group]));
    list_of_[group] = entry->second;
  }
}

}  // namespace troupe::formats
