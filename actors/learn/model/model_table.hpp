#pragma once

// How a model's settings and its file relate to the table that it was trained on.

#include <optional>

#include "actors/learn/model/settings.hpp"
#include "base/formats/vw/table_binder.hpp"

namespace troupe::learn {

/// The schema as the lines of a model file. Without a schema there are none.
setting_list as_lines(const std::optional<table_schema>& table);

/// Throws `input_error` if the lines are no schema for a model with these settings.
std::optional<table_schema> schema_from(const setting_list& lines, const model_settings& chosen);

formats::feature_selection selection_in(const setting_list& given);

/// `given` without the values of `ignore` and `keep` that name the table's columns.
setting_list without_selectors(setting_list given, const std::optional<table_schema>& table);

/// The settings of a new model, with only the groups that are left of `selection` once the table
/// has taken the names of its columns.
model_settings with_groups_left(const model_settings& chosen,
                                const formats::feature_selection& selection,
                                const table_schema& table);

/// For a model that has seen no table.
formats::table_expectations expectations_of(const model_settings& chosen, bool training);

}  // namespace troupe::learn
