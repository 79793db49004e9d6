#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace troupe::formats {

/// What a column's cells are to a learner.
enum class column_type : std::uint8_t {
  automatic,  ///< A number, or a category if it is none.
  category,   ///< Always a category, in which 53.0 is 53.
  verbatim,   ///< Always a category, as written. For weights that were learned that way.
  text,       ///< Each word is a feature.
  label,
  weight,
  tag,
  ignored,
};

inline bool is_feature(column_type type) {
  return type <= column_type::text;
}

struct table_column {
  std::string name;
  column_type type = column_type::automatic;

  void serialize(auto& archive) { archive(name, type); }
};

/// What a model remembers of the tables that it was trained on.
struct table_schema {
  std::vector<table_column> columns;
  bool headerless = false;

  /// The names of the labels -1 and 1, or of the classes from 1. One that has not been seen is
  /// empty. There are none if the labels are numbers.
  std::vector<std::string> labels{};

  /// The values of `ignore` or `keep` that these columns' types stand for, and that so name no
  /// groups.
  std::vector<std::string> selectors{};

  /// Grows with each column and label that training finds.
  [[nodiscard]] std::size_t revision() const {
    return columns.size() + labels.size() -
           static_cast<std::size_t>(std::ranges::count(labels, ""));
  }

  void serialize(auto& archive) { archive(columns, headerless, labels, selectors); }
};

/// The values of `ignore` and `keep` as the user gave them. Each may be a column's name, or the
/// first letters of groups.
struct feature_selection {
  std::vector<std::string> ignore;
  std::vector<std::string> keep;

  /// Those that are left as letters once the schema has taken its own.
  [[nodiscard]] feature_selection without(const table_schema& schema) const {
    feature_selection rest = *this;
    for (const std::string& word : schema.selectors) {
      std::erase(rest.ignore, word);
      std::erase(rest.keep, word);
    }
    return rest;
  }

  bool operator==(const feature_selection&) const = default;

  void serialize(auto& archive) { archive(ignore, keep); }
};

}  // namespace troupe::formats
