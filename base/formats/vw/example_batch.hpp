#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <troupe/buffer.hpp>

#include "base/formats/vw/table_schema.hpp"

namespace troupe::formats {

/// One example's header, and where its parts end in the arrays of its batch.
struct example_record {
  float label;  ///< NaN if the example has none.
  float importance;
  float base;
  std::uint32_t features_end;
  std::uint32_t segments_end;
  std::uint32_t tag_end;
  std::uint32_t blanks;  ///< All the blank lines between the start of its block and the example.

  [[nodiscard]] bool labelled() const { return !std::isnan(label); }
};

/// The features of one example whose namespaces start with the same byte.
struct segment {
  std::uint32_t group;
  std::uint32_t first;  ///< Counted from the example's first feature.
  std::uint32_t size;
};

struct feature_span {
  const std::uint32_t* ids = nullptr;
  const float* values = nullptr;
  std::size_t size = 0;
};

struct example_view {
  const example_record& header;
  feature_span features;  ///< Groups by first appearance, then the constant.
  std::span<const segment> segments;
  std::string_view tag;
};

/// What the reader of a table found out as it came to a block.
struct table_news {
  std::optional<table_schema> schema{};
  std::vector<std::string> warnings{};
  bool ends_file = false;

  void serialize(auto& archive) { archive(schema, warnings, ends_file); }
};

/// What a parser has to say about a block. Only the reader of all blocks in order knows where a
/// block starts, so lines count from 1 within the block; 0 means none.
struct block_notes {
  std::uint32_t lines = 0;
  std::uint32_t text_bytes = 0;
  std::uint32_t bad_line = 0;  ///< The first. Parsing stopped there unless `skipped` is positive.
  std::uint32_t bad_column = 0;
  std::string bad_cause;
  std::uint32_t skipped = 0;
  std::uint32_t zero_label_line = 0;   ///< The first label 0 that was read as -1.
  std::uint32_t numeric_tag_line = 0;  ///< The first unlabelled line whose tag looks like a label.
  std::uint32_t totals_line = 0;  ///< A table's last row in the block, if it seems to hold totals.
  std::uint32_t stray_line = 0;   ///< The first with text in a column that is mostly numbers.
  std::string stray_cause{};
  std::uint32_t blank_lines = 0;
  std::string file;          ///< What messages call the file that the block is from.
  bool starts_file = false;  ///< Line numbers start again with this block.
  table_news table{};
  std::uint64_t bytes_elsewhere = 0;  ///< The most memory that it takes on another rank.

  void serialize(auto& archive) {
    archive(lines, text_bytes, bad_line, bad_column, bad_cause, skipped, zero_label_line,
            numeric_tag_line, totals_line, stray_line, stray_cause, blank_lines, file, starts_file,
            table, bytes_elsewhere);
  }
};

/// The examples of one block, packed in one buffer so that they cross ranks without a copy.
class example_batch {
 public:
  std::uint64_t block = 0;
  block_notes notes;
  shared_array<std::uint8_t> holdout;    ///< Empty, or a flag for each example.
  shared_array<char> names;              ///< Empty, or each feature's name with a newline after it.
  shared_array<std::uint32_t> expanded;  ///< Empty, or each example's features with its products.

  example_batch() = default;

  example_batch(std::span<const example_record> records, std::span<const segment> segments,
                feature_span features, std::string_view tags)
      : examples_{static_cast<std::uint32_t>(records.size())},
        segments_{static_cast<std::uint32_t>(segments.size())},
        features_{static_cast<std::uint32_t>(features.size)},
        packed_{tags_at() + tags.size()} {
    std::byte* to = packed_.data();
    for (const std::span<const std::byte> part :
         {std::as_bytes(records), std::as_bytes(segments),
          std::as_bytes(std::span{features.ids, features.size}),
          std::as_bytes(std::span{features.values, features.size}), std::as_bytes(std::span{tags})})
      to = std::copy(part.begin(), part.end(), to);
  }

  [[nodiscard]] std::size_t size() const { return examples_; }
  [[nodiscard]] std::size_t bytes() const { return packed_.size(); }

  [[nodiscard]] bool held_out(std::size_t index) const {
    return !holdout.empty() && holdout[index] != 0;
  }

  /// A copy of some runs of examples, with their holdout flags and this block number, but without
  /// names and notes.
  [[nodiscard]] example_batch select(
      std::span<const std::pair<std::size_t, std::size_t>> first_and_count) const;

  /// A copy in which the examples have their headers and tags, but no features.
  [[nodiscard]] example_batch without_features() const;

  /// The features of all examples, one after another.
  [[nodiscard]] feature_span features() const {
    return {at<std::uint32_t>(ids_at()), at<float>(values_at()), features_};
  }

  example_view operator[](std::size_t index) const {
    const example_record& record = at<example_record>(0)[index];
    const example_record before = record_before(index);
    const feature_span all = features();
    return {record,
            {all.ids + before.features_end, all.values + before.features_end,
             record.features_end - before.features_end},
            {at<segment>(segments_at()) + before.segments_end,
             record.segments_end - before.segments_end},
            {at<char>(tags_at()) + before.tag_end, record.tag_end - before.tag_end}};
  }

  void serialize(auto& archive) {
    archive(block, notes, holdout, names, expanded, examples_, segments_, features_, packed_);
  }

 private:
  [[nodiscard]] std::size_t segments_at() const { return examples_ * sizeof(example_record); }
  [[nodiscard]] std::size_t ids_at() const { return segments_at() + segments_ * sizeof(segment); }
  [[nodiscard]] std::size_t values_at() const {
    return ids_at() + features_ * sizeof(std::uint32_t);
  }
  [[nodiscard]] std::size_t tags_at() const { return values_at() + features_ * sizeof(float); }

  template <class T>
  [[nodiscard]] const T* at(std::size_t offset) const {
    return reinterpret_cast<const T*>(packed_.data() + offset);
  }

  template <class T>
  T* writable_at(std::size_t offset) {
    return reinterpret_cast<T*>(packed_.data() + offset);
  }

  /// The record whose ends say where the example at `index` starts.
  [[nodiscard]] example_record record_before(std::size_t index) const {
    return index == 0 ? example_record{} : at<example_record>(0)[index - 1];
  }

  std::uint32_t examples_ = 0;
  std::uint32_t segments_ = 0;
  std::uint32_t features_ = 0;
  buffer packed_;
};

}  // namespace troupe::formats
