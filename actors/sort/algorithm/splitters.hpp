#pragma once

// Where a sample sort cuts the sorted parts.

#include <compare>
#include <cstdint>
#include <functional>
#include <random>
#include <span>
#include <string>
#include <vector>

namespace troupe::sort {

/// An item of a sorted part. Parts follow one another and are sorted stably, so samples compare as
/// (key, index in the input) would. No two are equal, however many keys are.
struct sample {
  std::string key;
  std::uint32_t part = 0;
  std::uint64_t place = 0;

  std::strong_ordering operator<=>(const sample&) const = default;

  void serialize(auto& archive) { archive(key, part, place); }
};

/// Appends the low bytes of a number to a key, so that the bytes compare as the numbers do.
void append_ordered(std::string& key, std::uint64_t number, int bytes = 8);

/// For how many of the numbers below `size` a test holds, if it holds only for the lowest.
std::uint64_t count_leading(std::uint64_t size, const auto& holds) {
  std::uint64_t low = 0;
  while (low < size) {
    const std::uint64_t middle = low + (size - low) / 2;
    if (holds(middle))
      low = middle + 1;
    else
      size = middle;
  }
  return low;
}

/// One part's side of a histogram sort with sampling.
///
/// In each round, the parts draw a few *probes* for each splitter that is not yet good, from
/// between the nearest probes so far. They then add up how many items come before each probe. So no
/// part holds more than O(parts) samples. No share exceeds 1.04 times the mean, plus one item.
class splitter_search {
 public:
  /// The first item of a share.
  struct border {
    sample item{};
    std::uint64_t rank = 0;   ///< How many items of all parts come before it.
    std::uint64_t place = 0;  ///< How many of this part.
  };

  /// This part has `size` of the `total` items.
  splitter_search(std::function<std::string(std::uint64_t)> key_at, std::uint64_t size,
                  std::uint64_t total, std::size_t part, std::size_t parts);

  [[nodiscard]] bool is_over() const;

  std::vector<sample> draw_probes();

  /// Takes the probes of all parts, and returns numbers to add up over the parts.
  std::vector<std::uint64_t> count_before(std::vector<sample> probes);

  /// Takes those sums.
  void narrow(std::span<const std::uint64_t> ranks);

  /// One for each part, and one for the end. Those of rank 0 or of the total have no `item`.
  [[nodiscard]] std::vector<border> borders() const;

 private:
  struct splitter {
    std::uint64_t aim;  // At least the rank of `low`, and below that of `high`.
    border low;
    border high;

    [[nodiscard]] bool prefers_low() const { return aim - low.rank <= high.rank - aim; }
    [[nodiscard]] std::uint64_t miss() const { return std::min(aim - low.rank, high.rank - aim); }
  };

  std::function<std::string(std::uint64_t)> key_at_;
  border end_;
  std::uint32_t part_;
  std::uint64_t tolerance_;
  std::vector<splitter> splitters_;
  std::vector<border> probes_;
  std::mt19937_64 random_;
};

}  // namespace troupe::sort
