#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/formats/bytes/text_blocks.hpp"
#include "base/formats/vw/example_batch.hpp"

namespace troupe::formats {

inline constexpr std::uint32_t constant_id = 11650396;

/// In an interaction, this stands for every group.
inline constexpr char any_group = ':';

struct parse_settings {
  bool hash_all = false;
  bool constant = true;
  bool signed_labels = false;  ///< Labels must lie in [-1, 1], and 0 is read as -1.
  bool skip_bad_lines = false;
  std::vector<std::string> interactions;  ///< A line on which one would overflow is bad.
  std::uint64_t most_products = std::uint64_t{1} << 28;  ///< So is one on which they give more.
  unsigned classes = 0;  ///< If positive, a header is `CLASS [IMPORTANCE]`, with classes from 1.
  std::vector<std::string> ngram;  ///< `2` for all groups, or `a2` for one. A later entry wins.
  std::vector<std::string> skips;  ///< Spelled like `ngram`.
  std::string ignore;              ///< Groups to leave out.
  std::string keep;                ///< If not empty, these groups alone stay, ignored or not.
  bool keep_names = false;         ///< Fill `example_batch::names`.

  std::vector<std::string> labels{};  ///< If not empty, the classes are written as these names.
  std::map<float, float> class_weights{};  ///< By label, a factor for the importance.

  bool operator==(const parse_settings&) const = default;
};

/// How much of a file's start `has_weighted_labels` looks at.
inline constexpr std::size_t bytes_to_judge_by = std::size_t{64} << 10;

/// Whether a LIBSVM file's lines start with `LABEL:IMPORTANCE`. That looks like the first feature
/// of a line without a label, so only a label with a sign shows it.
bool has_weighted_labels(std::string_view start);

/// Parses Vowpal Wabbit and LIBSVM lines. Any thread may call this. A bad line is not thrown but
/// noted in the batch, so that the first one in the file can be told from the first one found.
example_batch parse_examples(const text_block& block, const parse_settings& settings,
                             bool weighted_labels = false);

/// A batch of exactly one example. Throws `input_error` if the line is bad, blank or several.
example_batch parse_example(std::string_view line, const parse_settings& settings);

}  // namespace troupe::formats
