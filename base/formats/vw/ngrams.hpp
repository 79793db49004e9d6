#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace troupe::formats {

/// Which features of a group `--ngram` and `--skips` join.
class ngram_plan {
 public:
  /// The distances of a gram's other features from its first one, rising.
  using shape = std::vector<std::uint32_t>;

  /// Each shape adds up to one feature for each written one, so this bounds the size of a batch.
  static constexpr std::size_t most_shapes = 128;

  ngram_plan() = default;

  /// Takes Vowpal Wabbit's spellings, `2` or `a2`. Throws `input_error`.
  ngram_plan(const std::vector<std::string>& ngram, const std::vector<std::string>& skips);

  /// In the order in which Vowpal Wabbit adds them.
  [[nodiscard]] std::span<const shape> shapes_of(std::uint32_t group) const {
    return lists_[list_of_[group]];
  }

 private:
  std::vector<std::vector<shape>> lists_{1};
  std::array<std::size_t, 256> list_of_{};
};

}  // namespace troupe::formats
