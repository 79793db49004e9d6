#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/formats/vw/table_parser.hpp"

namespace troupe::formats {

/// The columns that the user named, by name or by number from 1.
struct column_flags {
  std::string label;
  std::string weight;
  std::string tag;
  std::vector<std::string> categorical;
  std::vector<std::string> text;
};

/// What a model expects of the tables that it is given.
struct table_expectations {
  std::optional<table_schema> known;
  bool training = false;
  unsigned classes = 0;
  std::string ignored_groups;
  std::string kept_groups;
  feature_selection selection{};  ///< From which those groups came, if the model is new.

  /// Whether the model has weights from before it had a schema. Their names must stay as they are.
  bool verbatim = false;
  bool names_labels = false;  ///< Its settings do, so the tables need not.

  void serialize(auto& archive) {
    archive(known, training, classes, ignored_groups, kept_groups, selection, verbatim,
            names_labels);
  }
};

/// Binds the columns of one table after another to those of a model. In training, the model's
/// schema grows with the columns and the labels that turn up.
class table_binder {
 public:
  /// `only_tables` says that no input has another format, in which there are no columns to name.
  table_binder(column_flags flags, table_expectations model, bool only_tables = true);

  /// Adds what the schema says about a table's header to what the user said.
  [[nodiscard]] csv_options with_header(csv_options given) const;

  /// Turns to another table. `rows` are its first. Throws `input_error`.
  void open(const std::string& file, const csv_dialect& dialect, std::string_view rows);

  /// Names the classes that are first seen in these rows. Throws `input_error`.
  void find_labels(std::string_view rows);

  [[nodiscard]] const csv_layout& layout() const { return layout_; }

  /// The warnings since the last call, and the schema if it has grown.
  table_news take_news();

 private:
  [[noreturn]] void refuse(std::string_view cause) const;
  void warn(std::string_view text);
  [[nodiscard]] std::vector<csv_record> records_of(std::string_view rows) const;
  [[nodiscard]] std::optional<std::size_t> find_type(column_type type) const;
  [[nodiscard]] bool is_in_kept_group(const table_column& column) const;

  std::vector<bool> match_columns(const table_schema& schema);
  void apply_flags(const std::vector<bool>& matched);
  void apply_selection(table_schema& schema);
  void compare_columns(table_schema& schema, const std::vector<bool>& matched);
  void use_groups(const feature_selection& letters);
  void warn_of_unique_columns(const std::vector<csv_record>& rows);
  void warn_of_like_categories(const std::vector<csv_record>& rows);
  void name_labels(std::vector<std::string>& labels, const std::vector<csv_record>& rows);

  column_flags flags_;
  table_expectations model_;
  bool only_tables_;
  std::string file_;
  csv_layout layout_;
  std::vector<std::string> warnings_;
  std::size_t revision_told_;
};

}  // namespace troupe::formats
