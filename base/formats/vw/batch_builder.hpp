#pragma once

// What the parsers of all formats share: the rules for labels, values and groups.

#include <bitset>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "base/formats/bytes/scanning.hpp"
#include "base/formats/vw/example_batch.hpp"
#include "base/formats/vw/line_parser.hpp"
#include "base/formats/vw/ngrams.hpp"

namespace troupe::formats {

inline constexpr float no_label = std::numeric_limits<float>::quiet_NaN();
inline constexpr float largest_value = 1.8446743e19F;  ///< The last float with a finite square.
inline constexpr float safe_to_cube = 2e6F;            ///< Its cube is below `largest_value`.

/// Thrown and caught within a parser.
struct bad_line {
  const char* at;
  std::string cause;
};

template <class... Args>
[[noreturn, gnu::cold]] void refuse(const char* at, fmt::format_string<Args...> cause,
                                    Args&&... args) {
  throw bad_line{at, fmt::format(cause, std::forward<Args>(args)...)};
}

/// The base of a parser. It builds batches in arrays that it keeps from block to block, and a
/// parser writes features straight into them.
class batch_builder {
 protected:
  /// Makes room for the features of that much Vowpal Wabbit text.
  void begin_batch(std::size_t text_size, const parse_settings& settings);
  example_batch finish_batch(std::uint64_t block);

  void begin_example() {
    first_feature_ = features_;
    first_segment_ = segments_.size();
    header_ = {.label = no_label, .importance = 1, .blanks = notes_.blank_lines};
    tag_ = {};
    has_large_value_ = false;
    seen_.reset();
    rearrange_ = always_rearrange_;
    line_names_.clear();
  }

  /// Throws `bad_line` at `line`.
  void finish_example(const char* line);

  /// Takes back the example, and notes the line unless an earlier one was bad.
  void drop_example(std::uint32_t line, std::size_t column, std::string cause);

  /// Makes room for that many more features.
  void reserve(std::size_t count);

  /// Puts the features from `first` on into a group.
  void add_segment(std::uint32_t group, std::uint32_t first) {
    if (features_ == first)
      return;
    if (segments_.size() > first_segment_ && segments_.back().group == group) {
      segments_.back().size += features_ - first;
      return;
    }
    segments_.push_back({group, first - first_feature_, features_ - first});
    rearrange_ |= seen_[group];
    seen_[group] = true;
  }

  /// With `keep_names`, call this for each feature that is added.
  void name_feature(std::string_view space, std::string_view name, std::string_view text = {});

  /// `word` is the label as written. Throws `bad_line`.
  void set_label(float label, std::string_view word);

  /// For settings that name the labels. Throws `bad_line` at `at`.
  void set_named_label(std::string_view name, const char* at);

  [[nodiscard, gnu::always_inline]] std::uint32_t hash(std::string_view name,
                                                       std::uint32_t seed) const {
    return settings_->hash_all ? murmur3(name, seed) : hash_name(name, seed);
  }

  // NOLINTBEGIN(*-non-private-member-variables-in-classes)
  const parse_settings* settings_ = nullptr;
  block_notes notes_;
  shared_array<std::uint32_t> ids_;
  shared_array<float> values_;
  std::uint32_t features_ = 0;

  // The example being built.
  example_record header_{};
  std::string_view tag_;
  bool has_large_value_ = false;  // Above `safe_to_cube`.
                                  // NOLINTEND(*-non-private-member-variables-in-classes)

 private:
  struct feature_name {
    std::string whole;
    std::size_t own_start;  // After the namespace.
    std::size_t own_end;    // Before a text value.
  };

  void choose_groups();
  void rearrange(const char* line);
  void add_ngrams(std::uint32_t group, std::uint32_t first, const char* line);
  void check_products(const char* line) const;
  void check_interactions(const char* line) const;
  [[nodiscard]] float largest_in(char group) const;
  void note_line(std::uint32_t& first) const;

  std::vector<example_record> records_;
  std::vector<segment> segments_;
  std::string tags_;
  std::string names_;
  std::size_t text_features_ = 0;  // The most that the block's text can spell out.

  std::bitset<256> ignored_;
  ngram_plan ngrams_;
  std::vector<std::string> planned_ngram_;
  std::vector<std::string> planned_skips_;
  bool always_rearrange_ = false;
  std::uint32_t few_features_ = 0;  // A line with no more cannot have too many products.

  std::uint32_t first_feature_ = 0;
  std::size_t first_segment_ = 0;
  std::bitset<256> seen_;
  bool rearrange_ = false;
  std::vector<feature_name> line_names_;

  // The example as it was written, while it is being rearranged.
  std::vector<std::uint32_t> written_ids_;
  std::vector<float> written_values_;
  std::vector<segment> written_segments_;
  std::vector<feature_name> written_names_;
};

}  // namespace troupe::formats
