#pragma once

// How a reader divides a batch among the shards.

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "actors/learn/model/regressor.hpp"

namespace troupe::learn {

struct row_range {
  std::uint32_t mask;  ///< Makes a row of an id.
  std::uint32_t first;
  std::uint32_t last;
};

/// Copies the features that fall in the range, with rows counted from its first, and returns how
/// many. The two arrays need room for all.
std::size_t select_rows(feature_span features, row_range range, std::uint32_t* rows, float* values);

/// A feature's *row* is its slot or, with classes, the run of its classes' slots. Each shard holds
/// an equal range of the rows.
class shard_layout {
 public:
  explicit shard_layout(const model_settings& chosen)
      : class_bits_{class_bits(chosen)},
        row_bits_{chosen.bits - static_cast<unsigned>(class_bits_)},
        shards_{chosen.shards} {}

  [[nodiscard]] std::uint32_t row_mask() const {
    return static_cast<std::uint32_t>((std::uint64_t{1} << row_bits_) - 1);
  }

  /// Shard `shards` starts at the end of the table.
  [[nodiscard]] std::uint64_t first_row(std::uint64_t shard) const {
    return (shard << row_bits_) / shards_;
  }
  [[nodiscard]] std::uint64_t first_slot(std::uint64_t shard) const {
    return first_row(shard) << class_bits_;
  }

  [[nodiscard]] row_range range_of(std::uint64_t shard) const {
    return {row_mask(), static_cast<std::uint32_t>(first_row(shard)),
            static_cast<std::uint32_t>(first_row(shard + 1) - 1)};
  }

  [[nodiscard]] std::uint32_t shard_of_row(std::uint64_t row) const {
    return static_cast<std::uint32_t>(((row + 1) * shards_ - 1) >> row_bits_);
  }
  [[nodiscard]] std::uint32_t shard_of_slot(std::uint64_t slot) const {
    return shard_of_row(slot >> class_bits_);
  }

 private:
  int class_bits_;
  unsigned row_bits_;
  std::uint32_t shards_;
};

/// Where each shard predicts the label by itself, each needs a constant.
inline bool has_own_constants(const model_settings& chosen) {
  return chosen.constant && chosen.rule != ring_rule::global;
}

/// One shard's features of a batch, with rows counted from its first.
struct selected_features {
  /// For each example, where its plain features end and, if the model has any, its products.
  shared_array<std::uint32_t> ends;
  shared_array<std::uint32_t> rows;
  shared_array<float> values;

  void serialize(auto& archive) { archive(ends, rows, values); }
};

/// What the shards of one instance get of a batch. That is either the whole of it, from which each
/// makes the products and picks its own, or else the rest of these members.
struct shard_input {
  std::uint64_t block = 0;
  std::optional<example_batch> whole;

  shared_array<float> labels;
  shared_array<float> importances;       ///< Empty if all are 1.
  shared_array<float> bases;             ///< Empty if all are 0.
  shared_array<std::uint32_t> features;  ///< Of each whole example, if the rule needs them.
  std::map<std::uint32_t, selected_features> by_shard;

  [[nodiscard]] std::size_t size() const { return whole ? whole->size() : labels.size(); }
  [[nodiscard]] std::size_t bytes() const;

  void serialize(auto& archive) {
    archive(block, whole, labels, importances, bases, features, by_shard);
  }
};

/// Sets `example_batch::expanded`, which the delay ring needs.
void count_features(example_batch& batch, const model_settings& chosen);

/// The input of each instance that has shards, in the form that takes fewer bytes. Both forms give
/// the same results. The features must have been counted.
std::vector<shard_input> split_batch(const example_batch& batch, const model_settings& chosen,
                                     std::size_t instances);

}  // namespace troupe::learn
